"""Small files laid out as each harness writes them."""

import hashlib
import json
import struct
import zipfile
import zlib

import numpy as np
import zstandard


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")
    return path


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def lm_sample(position, doc, name="none", **metrics):
    doc = {"question": doc} if isinstance(doc, str) else doc
    digest = hashlib.sha256(json.dumps(doc).encode()).hexdigest()
    return {
        "doc_id": position,
        "doc": doc,
        "target": "1",
        "filtered_resps": ["1"],
        "filter": name,
        "metrics": list(metrics),
        "doc_hash": digest,
        "prompt_hash": digest,
        **metrics,
    }


def lm_eval(
    folder, model, right=None, *, docs=None, samples=None, figures=None, task="quiz", day=1, args="", **more
):
    """One run of lm-evaluation-harness. `more` goes into its results file."""
    if samples is None:
        docs = docs or [f"Question {i}?" for i in range(len(right))]
        samples = [lm_sample(i, doc, acc=score) for i, (doc, score) in enumerate(zip(docs, right, strict=True))]
    size, stamp = len({sample["doc_id"] for sample in samples}), f"2025-01-{day:02}T10-00-00.123456"
    results = {
        "results": {
            task: {"alias": task, **(figures or {"acc,none": np.mean(right), "acc_stderr,none": "N/A"})}
        },
        "versions": {task: 1.0},
        "n-shot": {task: 0},
        "n-samples": {task: {"original": 1000, "effective": size}},
        "config": {"model": "hf", "model_args": f"pretrained={model}{args}"},
        "model_name": model,
        "chat_template_sha": None,
    }
    folder = folder / model.strip("/").replace("/", "__")
    write(folder / f"samples_{task}_{stamp}.jsonl", lines(samples))
    return write(folder / f"results_{stamp}.json", results | more)


def inspect_log(model, values, *, inputs=None, epochs=1, reported=None, stops=(), about=None, **more):
    """An Inspect log. `values` has one score a sample and epoch, sample by sample; None is an error."""
    samples = []
    for at, value in enumerate(values):
        item, epoch = divmod(at, epochs)
        sample = {"id": item + 1, "epoch": epoch + 1, "input": inputs[item] if inputs else f"Question {item}?"}
        sample |= {"target": "1", "metadata": {"passage": f"p{item // 5}"}}
        sample["output"] = {"choices": [{"stop_reason": "max_tokens" if at in stops else "stop"}]}
        samples.append(
            sample
            | (
                {"scores": {}, "error": {"message": "x"}}
                if value is None
                else {"scores": {"match": {"value": value}}}
            )
        )
    if reported is None:
        reported = np.mean(
            [{"C": 1, "P": 0.5, "I": 0}.get(value, value) for value in values if value is not None]
        )
    score = {
        "name": "match",
        "scorer": "match",
        "metrics": {"accuracy": {"name": "accuracy", "value": reported}},
    }
    about = {"task": "quiz", "model": model, "created": "2025-01-01T10:00:00+00:00", "config": {}} | (
        about or {}
    )
    return {
        "version": 2,
        "status": "success",
        "eval": about,
        "results": {"scores": [score]},
        "samples": samples,
    } | more


def zstandard_zip(path, members):
    """A zip of (name, bytes) whose members have two Zstandard frames each, as large ones do."""
    body, directory = b"", b""
    for name, data in members:
        packed = b"".join(zstandard.compress(part) for part in (data[:50], data[50:]))
        about = struct.pack("<5H3I2H", 63, 0, 93, 0, 33, zlib.crc32(data), len(packed), len(data), len(name), 0)
        directory += b"PK\1\2" + struct.pack("<H", 63) + about + struct.pack("<3H2I", 0, 0, 0, 0, len(body))
        directory += name.encode()
        body += b"PK\3\4" + about + name.encode() + packed
    end = struct.pack("<4H2IH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    return write(path, body + directory + b"PK\5\6" + end)


def inspect_archive(path, log, deflated=False, summaries=True):
    members = [(f"samples/{each['id']}_epoch_{each['epoch']}.json", each) for each in log["samples"]]
    if summaries:
        members.append(
            ("summaries.json", [{k: v for k, v in each.items() if k != "output"} for each in log["samples"]])
        )
    members += [("reductions.json", log.get("reductions", []))]
    members += [
        ("header.json", {key: value for key, value in log.items() if key not in ("samples", "reductions")})
    ]
    members = [(name, json.dumps(content).encode()) for name, content in members]
    if not deflated:
        return zstandard_zip(path, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return path


def helm(folder, model, entries, name="quiz:subject=art", shots=5, others=None, groups=()):
    """One HELM run from (instance, split, perturbation, exact match). `others` are metrics with one value."""

    def stat(metric, split, perturbation, value):
        named = {"name": metric, "split": split} | ({"perturbation": perturbation} if perturbation else {})
        return {"name": named, "count": 1, "mean": value}

    rows, cells = [], {}
    for instance, split, perturbation, value in entries:
        stats = [
            stat(metric, split, perturbation, value)
            for metric in ("exact_match", "quasi_exact_match", "num_bytes")
        ]
        rows.append({"instance_id": instance, "train_trial_index": 0, "stats": stats})
        rows[-1] |= {"perturbation": perturbation} if perturbation else {}
        cells.setdefault((split, json.dumps(perturbation)), []).append(value)
    stats = [stat("exact_match", split, json.loads(key), np.mean(each)) for (split, key), each in cells.items()]
    stats += [
        stat(metric, split, None, value) for metric, value in (others or {}).items() for split, _ in cells
    ]
    stats.append(stat("exact_match", "test", {"name": "robustness", "computed_on": "worst"}, 0.0))
    adapter = {"model": model, "method": "multiple_choice_joint", "max_train_instances": shots}
    spec = {"name": f"{name},model={model.replace('/', '_')}", "scenario_spec": {}, "adapter_spec": adapter}
    spec["groups"] = list(groups)
    for stem, content in (("run_spec", spec), ("stats", stats), ("per_instance_stats", rows)):
        write(folder / f"{stem}.json", content)
    return folder


def mteb(folder, model, revision, task, cells, data="abc"):
    splits = {}
    for (split, subset), score in cells.items():
        splits.setdefault(split, []).append({"hf_subset": subset, "main_score": score, "f1": float("nan")})
    content = {"task_name": task, "dataset_revision": data, "mteb_version": "1.20", "scores": splits}
    return write(folder / model.replace("/", "__") / revision / f"{task}.json", content)


def lm_figures(folder, model, results, **more):
    """A results file of lm-evaluation-harness with no samples. A bare number is a task's accuracy."""
    results = {task: each if isinstance(each, dict) else {"acc,none": each} for task, each in results.items()}
    content = {"results": results, "versions": {}, "configs": {}, "model_name": model}
    return write(folder / model / "results.json", content | more)


def eee_result(name, score, metric="acc", n=None, config=None, **more):
    details = {"score": score, "uncertainty": {"num_samples": n}}
    config = {"metric_name": metric, "lower_is_better": False} | (config or {})
    return {"evaluation_name": name, "metric_config": config, "score_details": details} | more


def eee(path, model, results, library="lm_eval"):
    """A record of Every Eval Ever."""
    record = {"model_info": {"id": model}, "eval_library": {"name": library}, "evaluation_results": results}
    return write(path, record)


def groups(scores):
    """{task: its group, or None}."""
    labels = scores.reindex(columns=["task", "task_group"]).astype(object).drop_duplicates()
    assert labels["task"].is_unique
    return {task: group if isinstance(group, str) else None for task, group in labels.to_numpy()}


def lower(scores):
    """{metric: whether lower is better, or None}."""
    from evalbook.scores import direction

    parts = scores.groupby("metric")
    return {metric: direction("", metric, rows.get("lower_is_better")) for metric, rows in parts}


def board(scores):
    """{model: {task: score}} on the headline scores, for short assertions."""
    from evalbook.inference import build_panel
    from evalbook.scores import headline

    means = build_panel(headline(scores)).board.round(9)
    return {model: row.dropna().to_dict() for model, row in means.iterrows()}


def said(reading, kind=None):
    return " ".join(note.text for note in reading.notes if kind in (None, note.kind))
