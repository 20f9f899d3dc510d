//! Columns as kubectl lays them out: three spaces apart. An empty cell shows a dash.

use std::io::Write;

use tabwriter::TabWriter;
use unicode_width::UnicodeWidthStr;

use super::output::{Cell, escape};

pub fn table(
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = impl Into<Vec<Cell>>>,
) -> String {
    align(
        [header.into_iter().map(Cell::from).collect()]
            .into_iter()
            .chain(rows.into_iter().map(Into::into)),
    )
}

/// A table that is printed a few rows at a time. Later rows are not known yet, so a column widens when a row needs it to.
#[derive(Default)]
pub struct StreamingTable {
    pub widths: Vec<usize>,
}

impl StreamingTable {
    pub fn row(&mut self, row: impl Into<Vec<Cell>>) -> String {
        self.rows(vec![row.into()])
    }

    pub fn rows(&mut self, rows: Vec<Vec<Cell>>) -> String {
        for row in &rows {
            self.widths.resize(row.len().max(self.widths.len()), 0);
            for (width, Cell(_, text)) in self.widths.iter_mut().zip(row) {
                *width = escape(text).width().max(*width);
            }
        }
        // The rows are aligned with a ruler that stands for all earlier rows.
        let ruler = self
            .widths
            .iter()
            .map(|&width| Cell::from("-".repeat(width)))
            .collect();
        align([ruler].into_iter().chain(rows))
            .split_inclusive('\n')
            .skip(1)
            .collect()
    }
}

fn align(rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let mut aligned = Vec::new();
    let mut writer = TabWriter::new(&mut aligned)
        .minwidth(0)
        .padding(3)
        .ansi(true);
    let paint = |Cell(tone, text)| tone.paint(if text.trim().is_empty() { "-" } else { &text });
    for row in rows {
        let cells: Vec<_> = row.into_iter().map(paint).collect();
        writeln!(writer, "{}", cells.join("\t")).expect("writing to a Vec cannot fail");
    }
    writer.flush().expect("writing to a Vec cannot fail");
    String::from_utf8_lossy(&aligned).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_are_aligned_and_a_tab_starts_no_column() {
        let rows = [["東京都", "a\tb", "x"], ["e\u{301}", "", ""]].map(|row| row.map(Cell::from));
        let lines = [
            "NAME     WHY    Z\n",
            "東京都   a\\tb   x\n",
            "e\u{301}        -      -\n",
        ];
        assert_eq!(table(["NAME", "WHY", "Z"], rows), lines.concat());
    }

    #[test]
    fn a_streamed_column_widens_and_stays_wide() {
        let mut table = StreamingTable { widths: vec![2, 0] };
        let lines = ["a", "東京都", ""].map(|name| table.row([name, "x"].map(Cell::from)));
        assert_eq!(lines, ["a    x\n", "東京都   x\n", "-        x\n"]);
    }
}
