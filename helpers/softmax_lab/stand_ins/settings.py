"""The command's options. They are kept in the environment, so that pytest's other processes get them too."""

KEEP_GOING_VARIABLE = "SOFTMAX_LAB_KEEP_GOING"
ARCH_VARIABLE = "SOFTMAX_LAB_ARCH"

USUAL_ARCH = "sm_90"
CARDS = {"sm_80": "A100", USUAL_ARCH: "H100", "sm_100": "B200", "sm_120": "RTX 5090"}
