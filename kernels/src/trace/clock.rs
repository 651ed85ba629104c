//! When each row of memory was last touched.

use crate::layout::Span;

const PAGE: usize = 64;

/// Times only grow, and zero means never. Rows are kept in pages, so that a long span is cheap.
#[derive(Default)]
pub(crate) struct Clock(Vec<Vec<Page>>);

#[derive(Clone, Default)]
struct Page {
    /// The last marks of the whole page, and of any of it.
    whole: u32,
    any: u32,
    rows: Option<Box<[u32; PAGE]>>,
}

/// The pages that a span touches, each with the rows that it touches there.
fn pieces(span: Span) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let (start, end) = (span.start as usize, span.end());
    (start / PAGE..end.div_ceil(PAGE))
        .map(move |page| (page, start.saturating_sub(page * PAGE)..(end - page * PAGE).min(PAGE)))
}

impl Clock {
    pub(crate) fn mark(&mut self, span: Span, time: u32) {
        let slot = usize::from(span.slot);
        self.0.resize_with(self.0.len().max(slot + 1), Vec::new);
        let pages = &mut self.0[slot];
        pages.resize_with(pages.len().max(span.end().div_ceil(PAGE)), Page::default);
        for (page, rows) in pieces(span) {
            let page = &mut pages[page];
            page.any = time;
            if rows.len() == PAGE {
                page.whole = time;
            } else {
                page.rows.get_or_insert_with(|| Box::new([0; PAGE]))[rows].fill(time);
            }
        }
    }

    /// The last time at which any row of the span was marked.
    pub(crate) fn latest(&self, span: Span) -> u32 {
        let Some(pages) = self.0.get(usize::from(span.slot)) else { return 0 };
        let latest = |(page, rows): (usize, std::ops::Range<usize>)| {
            let page = pages.get(page)?;
            Some(match &page.rows {
                Some(times) if rows.len() < PAGE => times[rows].iter().fold(page.whole, |a, b| a.max(*b)),
                _ => page.any,
            })
        };
        pieces(span).map_while(latest).max().unwrap_or(0)
    }
}
