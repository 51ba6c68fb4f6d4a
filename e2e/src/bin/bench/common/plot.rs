use e2e::mebibytes;

use super::Figures;

const LEFT: usize = 130;
const LONGEST_BAR: f64 = 380.0;
const BAR: usize = 16;
const GROUP: usize = 3 * BAR + 14;
const TOP: usize = 40;
const COLOURS: [&str; 3] = ["#b8c4cc", "#5b93b8", "#1d4e6f"];

/// A bar chart, as SVG, of each controller's peak memory at rest and at its two sizes.
pub(super) fn memory(all: &[Figures]) -> String {
    let largest = all.iter().map(|figures| figures.large.start.memory).max().unwrap_or(1) as f64;
    let mut shapes = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {}" font-family="sans-serif" font-size="12">"#,
            TOP + all.len() * GROUP
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="10" y="22" font-size="15">Peak resident memory</text>"#.to_owned(),
    ];
    for (
        row,
        Figures {
            load,
            idle,
            usual,
            large,
            ..
        },
    ) in all.iter().enumerate()
    {
        let top = TOP + row * GROUP;
        shapes.push(format!(
            r#"<text x="10" y="{}" font-size="14">{}</text>"#,
            top + 2 * BAR - 4,
            load.name()
        ));
        let [usual, large] =
            [usual, large].map(|sized| (sized.start.memory, format!("{} {}", sized.size, load.usual().1)));
        for (line, (memory, label)) in [(*idle, "idle".to_owned()), usual, large].into_iter().enumerate() {
            let y = top + line * BAR;
            let width = memory as f64 / largest * LONGEST_BAR;
            shapes.push(format!(
                r#"<rect x="{LEFT}" y="{y}" width="{width:.0}" height="{}" fill="{}"/>"#,
                BAR - 2,
                COLOURS[line]
            ));
            shapes.push(format!(
                r#"<text x="{:.0}" y="{}">{}, {label}</text>"#,
                LEFT as f64 + width + 6.0,
                y + BAR - 5,
                mebibytes(memory)
            ));
        }
    }
    shapes.join("\n") + "\n</svg>\n"
}
