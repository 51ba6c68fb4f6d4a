use super::pairs::Row;

const LEFT: f64 = 290.0;
/// The length of a ratio of 1.
const UNIT: f64 = 300.0;
const LONGEST: f64 = 1.3;
const LINE: usize = 19;

/// A bar chart, as SVG, of the median ratios, with a line over each from the least to the most.
pub(super) fn ratios(rows: &[Row]) -> String {
    let x = |ratio: f64| (LEFT + UNIT * ratio.min(LONGEST)).round();
    let mut shapes = Vec::new();
    let mut y = 2 * LINE;
    for contest in rows.chunk_by(|one, next| one.contest == next.contest) {
        y += LINE * 3 / 2;
        shapes.push(format!(
            r#"<text x="10" y="{y}" font-weight="bold">{}</text>"#,
            contest[0].contest
        ));
        for Row { figure, ratios, .. } in contest {
            y += LINE;
            let [least, median, most] = [ratios.least, ratios.median, ratios.most].map(x);
            shapes.extend([
                format!(r#"<text x="20" y="{y}">{figure}</text>"#),
                format!(
                    r##"<path d="M{LEFT} {}H{median}" stroke="#5b93b8" stroke-width="14"/>"##,
                    y - 4
                ),
                format!(r#"<path d="M{least} {}H{most}" stroke="black"/>"#, y - 4),
                format!(r#"<text x="{}" y="{y}">{:.2}</text>"#, most + 6.0, ratios.median),
            ]);
        }
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="22" font-size="15">Ours over the peer's: shorter is better</text>
<text x="{even}" y="{LINE}" dy="20" text-anchor="middle">the peer</text>
<path d="M{even} 46V{height}" stroke="grey" stroke-dasharray="4"/>
{shapes}
</svg>
"#,
        height = y + LINE,
        even = x(1.0),
        shapes = shapes.join("\n"),
    )
}
