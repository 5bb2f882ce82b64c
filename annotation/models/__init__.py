from annotation.models.queues import CheckPlan, CheckTask, Lease, Queue, Skip, Submission, Verdict
from annotation.models.quiz import Answer, Sitting, Study
from annotation.models.rewrites import Aid, Draft, Leak, Rewrite

__all__ = [
    "Aid", "Answer", "CheckPlan", "CheckTask", "Draft", "Leak", "Lease", "Queue", "Rewrite",
    "Sitting", "Skip", "Study", "Submission", "Verdict",
]  # fmt: skip
