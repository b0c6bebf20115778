"""The comparison as an SVG bar chart: a panel for each workload, each on its own scale."""

from statistics import median

LABELS, PANEL, BAR, ROW = 190, 150, 100, 24


def chart(rates):
    names = [name for name in next(iter(rates.values())) if "cached" not in name]
    parts = ['<rect width="100%" height="100%" fill="white"/>', '<text x="10" y="24">images per second</text>']
    parts += [f'<text x="10" y="{52 + ROW * row}">{name}</text>' for row, name in enumerate(names)]
    for column, (workload, by_loader) in enumerate(rates.items()):
        left, values = LABELS + PANEL * column, [median(by_loader[name]) for name in names]
        parts.append(f'<text x="{left}" y="24" font-weight="bold">{workload}</text>')
        for row, value in enumerate(values):
            width, top, color = BAR * value / max(values), 39 + ROW * row, "#aab2bd" if row else "#1565c0"
            parts.append(f'<rect x="{left}" y="{top}" width="{width:.1f}" height="17" fill="{color}"/>')
            parts.append(f'<text x="{left + width + 4:.1f}" y="{top + 13}">{value:,.0f}</text>')
    size = f'width="{LABELS + PANEL * len(rates)}" height="{44 + ROW * len(names)}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])
