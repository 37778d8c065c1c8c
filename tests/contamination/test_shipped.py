"""Corpora as they are shipped: padded streams, servers, dataset folders, chat records, and very many items."""

import gzip
import http.server
import json
import lzma
import random
import re
import threading
import time

import pandas as pd
import pyarrow as pa
import pytest
import zstandard

import evalbook as eb
from evalbook.contamination import index, web, words
from prose import among_filler, benchmark, json_lines, paragraph

ITEMS = benchmark(30)
_rng = random.Random(5)
TEXTS = among_filler(ITEMS["text"][i // 20] if i % 20 == 7 else paragraph(_rng) for i in range(400))
LINES = list(range(8, 400, 20))
HALVES = json_lines(TEXTS[:100]), json_lines(TEXTS[100:])
WHOLE = json_lines(TEXTS)


def scan(where, items=ITEMS, **settings):
    return eb.contamination.scan(items, where, **{"cache": False, **settings})


def with_a_long_window(content):
    packer = zstandard.ZstdCompressor(
        compression_params=zstandard.ZstdCompressionParameters(window_log=31)
    ).compressobj()
    return packer.compress(content) + packer.flush()


@pytest.mark.parametrize(
    ("suffix", "pack"), [("xz", lzma.compress), ("gz", gzip.compress), ("zst", with_a_long_window)]
)
def test_padding_hides_nothing_and_rubbish_is_refused(tmp_path, suffix, pack):
    path = tmp_path / f"a.jsonl.{suffix}"
    path.write_bytes(b"".join(pack(half) + bytes(40_000) for half in HALVES))
    assert scan(path).matches["line"].tolist() == LINES
    path.write_bytes(pack(HALVES[0]) + b"rubbish" + pack(HALVES[1]))
    with pytest.raises(eb.InputError, match="damaged"):
        scan(path)


class Server(http.server.BaseHTTPRequestHandler):
    """Serves `files`. `troubles` has what goes wrong at each of the next downloads."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.answer(None, head=True)

    def do_GET(self):
        self.answer(self.server.troubles.pop(0) if self.server.troubles else None)

    def answer(self, trouble, head=False):
        path, files = self.path.partition("?")[0], self.server.files
        status, headers, body = 200, {"Content-Type": "application/octet-stream"}, files.get(path)
        if names := {re.match("[^/]*/?", name[len(path) :])[0] for name in files if name.startswith(path)} - {
            ""
        }:
            links = "".join(f'<a href="{name}">x</a>' for name in ["../", "?C=N;O=D", *names])
            headers, body = {"Content-Type": "text/html"}, f"<html>{links}</html>".encode()
        if body is None or isinstance(trouble, int):
            status, body = trouble or 404, b""
        elif self.server.ranges and (wanted := self.headers["Range"]):
            status, body = 206, body[int(re.search(r"\d+", wanted)[0]) :]
        self.send_response(status)
        tag = {"ETag": "new" if trouble == "changed" else "old", "Content-Length": len(body)}
        for name, value in (headers | tag | self.server.extra).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if head else body[: len(body) // 3] if trouble == "drop" else body)
        time.sleep(0.2 * (trouble == "drop"))  # so that the client has taken that much


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(web, "WAITS", (0.01,) * 5)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as served:
        served.files, served.troubles, served.ranges, served.extra = {"/d/a.jsonl": WHOLE}, [], False, {}
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def test_a_folder_on_a_server_is_listed_and_a_page_is_refused(server, tmp_path):
    server.files |= {
        "/d/deep/b%20c.jsonl.gz": gzip.compress(WHOLE),
        "/d/c.parquet": pd.DataFrame({"text": TEXTS}).to_parquet(),
    }
    found = scan(f"{server.url}/d/", clean=tmp_path / "clean")
    assert found.matches["line"].tolist() == sorted(LINES * 3)
    assert (tmp_path / "clean/deep/b c.jsonl.gz").exists()
    assert scan(tmp_path / "clean").files["documents"].tolist() == [380] * 3
    assert len(scan(f"{server.url}/d/*.jsonl").matches) == 20
    with pytest.raises(eb.InputError, match="a web page"):
        scan(f"{server.url}/d")
    with pytest.raises(eb.InputError, match="no such file"):
        scan(f"{server.url}/absent.jsonl")


@pytest.mark.parametrize(("name", "layers"), [("a.jsonl.gz", 1), ("a.jsonl.gz", 2), ("a.jsonl", 1)])
def test_content_encoding(server, name, layers):
    server.files = {f"/{name}": gzip.compress(gzip.compress(WHOLE) if layers == 2 else WHOLE)}
    server.extra = {"Content-Encoding": "gzip"}
    assert scan(f"{server.url}/{name}").matches["line"].tolist() == LINES


@pytest.mark.parametrize("ranges", [True, False])
def test_a_busy_server_and_a_dropped_connection_are_outwaited(server, ranges):
    server.troubles, server.ranges = [503, "drop", 429, "drop"], ranges
    found = scan(f"{server.url}/d/a.jsonl")
    assert found.matches["line"].tolist() == LINES and found.faults.empty and not server.troubles


@pytest.mark.parametrize(
    ("troubles", "message"),
    [([503] * 9, "answered 503"), ([403], "answered 403"), (["drop", "changed"], "changed")],
)
def test_a_server_that_does_not_deliver_is_an_error_without_the_token(server, troubles, message):
    server.troubles = troubles
    with pytest.raises(eb.InputError, match=message) as caught:
        scan(f"{server.url}/d/a.jsonl?token=secret")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_folders_of_datasets_and_spark(tmp_path, writer):
    table, folder = pa.table({"ID": range(1000, 1400), "text": TEXTS}), tmp_path / "in/train"
    folder.mkdir(parents=True)
    with writer(folder / "data-00000-of-00001.arrow", table.schema) as sink:
        sink.write_table(table, 64)
    kept = {"state.json", "dataset_info.json", "dataset_infos.json", "_common_metadata", "_SUCCESS"}
    for name in (*kept, "_metadata", "cache-0123456789abcdef.arrow"):
        (folder / name).write_bytes(b'{"a": 1}\0')
    assert len(scan(folder / "*").files) == 1
    found = scan(tmp_path / "in", clean=tmp_path / "out")
    assert found.matches["line"].tolist() == LINES and len(found.files) == 1
    assert found.matches["record_id"].tolist() == [str(999 + line) for line in LINES]
    assert {each.name for each in (tmp_path / "out/train").iterdir()} == {*kept, "data-00000-of-00001.arrow"}
    reader = pa.ipc.open_file if writer is pa.ipc.new_file else pa.ipc.open_stream
    cleaned = reader(tmp_path / "out/train/data-00000-of-00001.arrow").read_all()
    assert cleaned == table.take([k for k in range(400) if k + 1 not in LINES])


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"messages": [{"role": "user", "content": [{"type": "text", "text": text}]}]},
        lambda text: {"conversations": [{"from": "human", "value": "Hello"}, {"from": "gpt", "value": text}]},
        lambda text: {"instruction": "Solve.", "input": text, "output": "No.", "text": ""},
        lambda text: {"prompt": "Hello", "chosen": "Yes", "rejected": text},
    ],
)
def test_chat_records_need_no_field(tmp_path, shape):
    rows = [{"uuid": f"r{k + 1}", **shape(text)} for k, text in enumerate(TEXTS)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pd.DataFrame(rows).to_parquet(tmp_path / "a.parquet")
    for name in ("a.jsonl", "a.parquet"):
        found = scan(tmp_path / name)
        assert found.matches["record_id"].tolist() == [f"r{line}" for line in LINES] and found.faults.empty


def test_items_past_one_index_are_scanned_in_groups(monkeypatch):
    items = benchmark(90).assign(task=["a", "b", "b"] * 30)
    items["text"] = (
        "Answer the following question step by step and show all of your careful working. " + items["text"]
    )
    texts = pd.Series(among_filler([*items["text"][::7], items["text"][0][:80]]))
    whole = scan(texts, items)
    for module in (index, words):
        monkeypatch.setattr(module, "MAX_TOKENS", 2000)
    index._latest.clear()
    grouped = scan(texts, items)
    assert int(next(iter(index._latest)).split()[-1]) >= 3
    pd.testing.assert_frame_equal(grouped.matches, whole.matches)
    pd.testing.assert_frame_equal(grouped.items, whole.items)


def test_the_gpt3_rule_matches_a_short_item_whole():
    there = [
        "Osmosis",
        "Define entropy",
        "Name three moons",
        "Why is grass green?",
        "Why is the sky so very blue?",
    ]
    absent = ["Mitosis", "Define enthalpy", "Why is grass green in May?", "blue and then", "?"]
    found = scan(
        pd.Series([*among_filler(there), "It is blue", "and then"]), pd.DataFrame({"text": there + absent})
    )
    assert found.items["gpt3"].tolist() == [True] * 5 + [False] * 5 and not found.items["palm"].any()
