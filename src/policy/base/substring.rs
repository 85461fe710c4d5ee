//! Finds a short text in another. std's search for a `&str` can panic with a message that quotes a character, which
//! brings Unicode's tables into a page: 5 KB gzipped in all. Its search for a `char` does not.

use memchr::arch::all::rabinkarp;

pub trait Substring {
    /// As `split_once`.
    fn around(&self, part: &str) -> Option<(&str, &str)>;

    /// As `contains`.
    fn holds(&self, part: &str) -> bool {
        self.around(part).is_some()
    }
}

impl Substring for str {
    fn around(&self, part: &str) -> Option<(&str, &str)> {
        let start = rabinkarp::Finder::new(part.as_bytes()).find(self.as_bytes(), part.as_bytes())?;
        Some((self.get(..start)?, self.get(start + part.len()..)?))
    }
}
