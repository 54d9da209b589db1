"""What programs print while they get nowhere. docs/verdicts.md lists both tables."""

WAITING_PHRASES = (
    r"waiting (for|on|to|until)\b",
    r"waiting\W*(\d[\d.:]* ?\w{0,7}\W*)?$",
    r"still (waiting|running|alive|pending|blocked|busy)\b",
    r"retrying\b",
    r"(will|to) retry\b",
    r"retry\W*(in\b|after\b|\d)",
    r"try(ing)? again\b",
    r"reconnecting\b",
    r"not (yet )?(ready|responding|available)\b",
    r"no (response|reply|answer)\b",
    r"(?<!\d )timed out\b",
    r"polling (for\b|\W*$)",
    r"(heartbeat|keep-?alive)\W*(\d[\d.:]* ?\w{0,7}\W*)?$",
)

SPINNER_GLYPHS = "|/\\-◐◓◑◒◴◷◶◵◰◳◲◱▖▘▝▗←↖↑↗→↘↓↙" + "".join(map(chr, range(0x2800, 0x2900)))
