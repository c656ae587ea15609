"""What the script has asked of the GPU so far."""

from dataclasses import dataclass, field


@dataclass
class Activity:
    operations: int = 0  # torch's on CUDA tensors, and launches
    launches: int = 0
    stopped: int = 0  # of the launches
    asked_for_a_time: bool = False
    tuned: list[str] = field(default_factory=list)  # what stood in for each autotuner's choice

    def summary(self) -> str:
        if self.launches:
            count = "1 kernel launch" if self.launches == 1 else f"{self.launches:,} kernel launches"
            lines = [
                f"Simulated {count} on the CPU" + f", and stopped {self.stopped}" * bool(self.stopped) + "."
            ]
        else:
            lines = ["No TileLang kernel was launched in this process."]
        lines += dict.fromkeys(self.tuned)
        if self.asked_for_a_time:
            lines.append("Nothing was timed: without a GPU, every time is nan.")
        return "\n".join(f"softmax-lab: {line}" for line in lines)


activity = Activity()
