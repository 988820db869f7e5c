"""The colours and the font of every picture: the window, `render()`, plots and reports."""

Colour = tuple[int, int, int]

FONT = "DejaVu Sans"  # comes with Matplotlib, and has the Greek letters and arrows

BACKGROUND, WHITE, RULE = (247, 247, 244), (255, 255, 255), (208, 210, 214)
TEXT, FAINT, ACCENT, ALARM = (26, 28, 34), (92, 97, 108), (0, 100, 170), (176, 48, 16)
WALL, UNKNOWN, GOOD, BAD = (34, 36, 42), (226, 226, 222), (150, 200, 240), (244, 170, 96)
AGENT, HIGHLIGHT, PALE, GREY = (226, 36, 100), (255, 128, 0), (176, 206, 230), (168, 172, 178)

# One for each agent in a plot or action in a graph, distinct under common colour blindness.
SERIES = "0072b2 d55e00 009e73 cc79a7 e69f00 56b4e9 6a3d9a 7f5539"
# Viridis without its darkest end, and ColorBrewer's PRGn, RdBu, Blues and YlGnBu. All are
# colour-blind-safe.
RAMPS = {
    "value": "453781 39568c 2d708e 238a8d 20a386 3dbc74 75d054 bade28 fde725",
    "error": "762a83 af8dc3 e7d4e8 ffffff d9f0d3 7fbf7b 1b7837",
    "action": "2166ac 67a9cf d1e5f0 ffffff fddbc7 ef8a62 b2182b",
    "probability": "ffffff c6dbef 6baed6 2171b5 08306b",
    "count": "ffffcc c7e9b4 7fcdbb 41b6c4 2c7fb8 253494",
}


def parse(codes: str) -> list[Colour]:
    return [(red, green, blue) for red, green, blue in map(bytes.fromhex, codes.split())]


def css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
