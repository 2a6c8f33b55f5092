"""The options of `quantize` that put stages before and after the network."""

import click

from edgedl.cli import options

stages = options.together(
    click.option(
        "--camera",
        metavar="FORMAT:WxH",
        help="Take a camera's frames: rgb565, yuv422, rgb888 or grayscale, as in rgb565:240x240.",
    ),
    click.option(
        "--fit",
        type=click.Choice(["crop", "letterbox", "stretch"]),
        help="How a frame or a photo gets the network's proportions.",
    ),
    click.option("--bgr", is_flag=True, help="With --camera: the network takes blue first."),
    click.option(
        "--frontend",
        metavar="NAME[:KEY=VALUE,...]",
        help="Take sound: microwakeword, micro_speech, mlperf_kws, librosa, torchaudio or kaldi.",
    ),
    click.option(
        "--detect", type=click.Choice(["yolo"]), help="End a detector in a list of boxes."
    ),
    click.option("--min-score", type=float, help="That a box must exceed.  [default: 0.25]"),
    click.option("--max-iou", type=float, help="Of two boxes of a class.  [default: 0.7]"),
    click.option("--max-boxes", type=int, help="In one frame.  [default: 100]"),
    click.option(
        "--labels",
        "classes",
        type=options.PATH,
        metavar="FILE",
        help="The classes' names: one a line, or a data.yaml.",
    ),
)
