"""One class a task. Each owns its head, loss, metrics, predictions and pictures.

To add one, subclass `Task` and list it here. The loop, the run folder and the reports know none.
"""

from archspec.diagnostics import ArchspecError, quote, suggest
from archspec.tasks.base import Task
from archspec.tasks.classification import Classification
from archspec.tasks.custom import Custom
from archspec.tasks.multilabel import Multilabel
from archspec.tasks.regression import Regression
from archspec.tasks.segmentation import Segmentation

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Classification, Multilabel, Regression, Segmentation, Custom)
}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        offered = [each for each in TASKS if each != Custom.name]
        synonyms = {"multi_label": "multilabel", "semantic_segmentation": "segmentation"}
        raise ArchspecError(f"there is no task {quote(name)}", suggest(name, offered, synonyms))
    return TASKS[name]


__all__ = ["TASKS", "Task", "task_named"]
