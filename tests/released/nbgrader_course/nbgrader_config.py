import os

c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "softmax"
c.CourseDirectory.ignore = [".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback", ".softmax_lab"]
# The default of 30 s is too short for a cell that imports torch and TileLang on a busy machine.
c.Execute.timeout = 300
c.OverwriteCells.add_missing_cells = True

# Each student's checks store their answers in that student's folder, never in yours.
os.environ.pop("SOFTMAX_LAB_HOME", None)
# The lessons' own timings would compile for minutes on a GPU, and no grade depends on them.
os.environ["SOFTMAX_LAB_DEVICE"] = "cpu"
