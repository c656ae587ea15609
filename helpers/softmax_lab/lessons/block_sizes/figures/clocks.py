"""Device time beside wall time."""

from ....figures.style import GREY, PALE, PYTORCH, TILELANG, Picture, new_figure, styled
from ....timing.results import Measurement, Timings, shape_name


@styled()
def device_and_wall(timings: Timings, measurements: list[Measurement]) -> Picture:
    """One panel for each measurement: the kernel's two times, and PyTorch's at the same shape."""
    figure = new_figure(height=3.0)
    sentences = []
    panels = figure.subplots(1, len(measurements), squeeze=False, sharex=True, sharey=True)[0]
    for axes, found in zip(panels, measurements, strict=True):
        shape = found.trial.shape
        if found.device_us is None or found.wall_us is None:
            raise ValueError(f"{found.trial} at {shape_name(shape)} has no times: {found.outcome}.")
        rivals = timings.rivals[shape]
        names = ["PyTorch", "TileLang"]
        device, wall = [rivals.torch_us, found.device_us], [rivals.torch_wall_us, found.wall_us]
        whole = axes.barh(names, wall, height=0.6, color=PALE, edgecolor=GREY)
        axes.barh(names, device, height=0.6, color=[PYTORCH, TILELANG])
        axes.bar_label(
            whole, [f"device {d:.1f}\nwall {w:.1f}" for d, w in zip(device, wall, strict=True)], padding=6
        )
        axes.set(title=shape_name(shape), xlabel="µs (coloured: device time; whole bar: wall time)")
        axes.xaxis.label.set_size(12)
        axes.margins(x=0.45)
        sentences.append(
            f"At {shape_name(shape)} the kernel takes {device[1]:.1f} µs of device time and "
            f"{wall[1]:.1f} µs of wall time; PyTorch takes {device[0]:.1f} and {wall[0]:.1f}."
        )
    figure.supxlabel(timings.label, color=GREY, size=12)
    return Picture.of(figure, f"{timings.label}. {' '.join(sentences)}")
