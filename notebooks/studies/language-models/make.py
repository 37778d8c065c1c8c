"""Run the models of live.yaml, and store their results for study.yaml. It needs the extra `hf`.

python notebooks/studies/language-models/make.py
"""

from pathlib import Path

import evalbook as eb

HERE = Path(__file__).parent
COLUMNS = [
    "model",
    "params",
    "task",
    "metric",
    "variant",
    "severity",
    "item",
    "form",
    "changed",
    "target",
    "prediction",
    "score",
]

if __name__ == "__main__":
    study = eb.load_study(HERE / "live.yaml")
    robustness, contamination = eb.analyses.robustness(study), eb.analyses.contamination(study)
    study.run([*study.grid(), *robustness.perturbation_jobs(), *contamination.membership_jobs()])
    scores = robustness.all_scores().assign(
        params=lambda rows: rows.groupby("model")["params"].transform("max")
    )
    for name, table, digits in (
        ("scores", scores[COLUMNS], 10),
        ("membership", contamination.membership_rows, 4),
    ):
        packing = {"method": "gzip", "mtime": 0}
        table.to_csv(HERE / f"{name}.csv.gz", index=False, float_format=f"%.{digits}g", compression=packing)
