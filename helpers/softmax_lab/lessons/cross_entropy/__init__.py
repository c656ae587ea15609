"""12 · Cross-entropy: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "...data": ["gpt2_logits"],
        "...device": ["gpu"],
        "...figures.scores": ["bars"],
        ".figures.loss": ["draw_loss_curve", "draw_loss_times", "draw_lost_losses", "draw_running_pairs"],
        ".figures.operators": ["draw_finished_operators"],
        ".timing": ["time_cross_entropy"],
        ".widgets": ["descent"],
    },
)
