"""The one palette: Okabe and Ito's colour-blind-safe hues, then some of Paul Tol's for larger groups."""

BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, VERMILION, YELLOW, GREY = "#56B4E9", "#D55E00", "#F0E442", "#8892A0"
WHITE = "#ffffff"

COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, YELLOW, "#7A5CC6")
COLOURS_16 = (
    *COLOURS,
    "#44AA99",
    "#AA4499",
    "#999933",
    "#CC6677",
    "#117733",
    "#DDCC77",
    "#882255",
    "#99BBCC",
)


def colour(index: int) -> str:
    """The colour of a rank or a curve. They repeat after 16, so position or a label must tell them apart."""
    return COLOURS_16[index % len(COLOURS_16)]


def channels(colour: str) -> list[int]:
    """Red, green and blue of '#rrggbb', from 0 to 255."""
    return [int(colour[i : i + 2], 16) for i in (1, 3, 5)]


def mix(colour: str, other: str, share: float) -> str:
    """`colour` moved `share` of the way to `other`."""
    pairs = zip(channels(colour), channels(other), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * share):02x}" for a, b in pairs)
