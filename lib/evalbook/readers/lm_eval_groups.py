"""lm-evaluation-harness's groups: which are benchmarks with subtasks, and which only suites of benchmarks."""

from typing import Any


def _children(results: dict[str, Any]) -> dict[str, list[str]]:
    given = results.get("group_subtasks") or {}
    children = {name: [task for task in tasks if task != name] for name, tasks in given.items()}
    groups, configs = results.get("groups") or {}, results.get("configs") or {}
    # Before 0.4.2, only a task's own configuration or its name tells its group.
    for name in (name for name in groups if name not in children):
        tasks = [task for task in results["results"] if task not in groups]
        tags = {task: (configs.get(task) or {}).get("group") or [] for task in tasks}
        tagged = [
            task for task in tasks if name in ([tags[task]] if isinstance(tags[task], str) else tags[task])
        ]
        children[name] = tagged or [task for task in tasks if task.startswith(f"{name}_")]
    return {name: tasks for name, tasks in children.items() if tasks}


def _below(name: str, children: dict[str, list[str]]) -> set[str]:
    found, waiting = {name}, [name]
    while waiting:
        new = set(children.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _is_benchmark(name: str, tasks: set[str], results: dict[str, Any]) -> bool:
    """Whether a group reports one score that covers all of its tasks, or they are subsets of one data set."""
    figures = [results["results"][each] for each in (name, *tasks) if each in results["results"]]
    shared = set.intersection(*map(set, figures)) if name in results["results"] else set()
    configs = results.get("configs") or {}
    datasets = {(configs.get(task) or {}).get("dataset_path") for task in tasks}
    # 'json' and 'csv' are loaders of any local file.
    return any("," in key and "_stderr" not in key for key in shared) or (
        len(datasets) == 1 and not datasets & {None, "", "json", "csv", "parquet"}
    )


def find(results: dict[str, Any]) -> tuple[set[str], dict[str, str]]:
    """The names of a results file's groups, and the outermost benchmark of each task or group that is in one."""
    children, benchmarks = _children(results), dict[str, str]()
    below = {name: _below(name, children) for name in children}
    tasks = {name: below[name] - set(children) for name in children}
    for name in sorted(children, key=lambda name: (len(tasks[name]), len(below[name]))):
        if _is_benchmark(name, tasks[name], results):
            inner = [group for group in children if tasks[group] < tasks[name]]
            benchmarks |= dict.fromkeys([*below[name], *inner], name)
    return {*children, *(results.get("groups") or ())}, benchmarks
