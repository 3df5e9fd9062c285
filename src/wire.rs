//! Varints, a bounds-checked reader and a writer: what every format here is made of.

/// Bytes that do not follow their format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("the data ends too early")]
    Truncated,
    #[error("{what} is {value}, over the limit of {limit}")]
    OverLimit {
        what: &'static str,
        value: u64,
        limit: u64,
    },
    #[error("invalid {0}")]
    Invalid(&'static str),
    #[error("section {0} is from a newer version and can't be skipped")]
    UnknownSection(u64),
}

/// A cursor over untrusted bytes.
#[derive(Debug, Clone)]
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// What has not been read yet.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Fails if anything is left.
    pub(crate) fn finish(&self) -> Result<(), Malformed> {
        match self.rest {
            [] => Ok(()),
            _ => Err(Malformed::Invalid("trailing bytes")),
        }
    }

    pub(crate) fn u8(&mut self) -> Result<u8, Malformed> {
        Ok(self.array::<1>()?[0])
    }

    pub(crate) fn bool(&mut self) -> Result<bool, Malformed> {
        match self.u8()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Malformed::Invalid("flag")),
        }
    }

    /// Eight bytes, little-endian.
    pub(crate) fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_le_bytes)
    }

    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (head, rest) = self.rest.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.rest = rest;
        Ok(*head)
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        let (head, rest) = self
            .rest
            .split_at_checked(len)
            .ok_or(Malformed::Truncated)?;
        self.rest = rest;
        Ok(head)
    }

    /// Unsigned LEB128.
    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            if shift == 63 && byte > 1 {
                break;
            }
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed::Invalid("varint"))
    }

    /// A zigzag varint.
    pub(crate) fn signed(&mut self) -> Result<i64, Malformed> {
        let raw = self.varint()?;
        Ok((raw >> 1) as i64 ^ -((raw & 1) as i64))
    }

    /// A varint that is at most `limit`.
    #[inline]
    pub(crate) fn bounded(&mut self, what: &'static str, limit: usize) -> Result<usize, Malformed> {
        let (value, limit) = (self.varint()?, limit as u64);
        if value > limit {
            return Err(Malformed::OverLimit { what, value, limit });
        }
        Ok(value as usize)
    }

    /// Length-prefixed bytes, at most `limit` of them.
    pub(crate) fn blob(&mut self, what: &'static str, limit: usize) -> Result<&'a [u8], Malformed> {
        let len = self.bounded(what, limit)?;
        self.bytes(len)
    }

    /// Length-prefixed UTF-8, at most `limit` bytes of it.
    pub(crate) fn text(&mut self, what: &'static str, limit: usize) -> Result<&'a str, Malformed> {
        str::from_utf8(self.blob(what, limit)?).map_err(|_| Malformed::Invalid("UTF-8"))
    }

    /// The next tagged section, or `None` at the end.
    pub(crate) fn section(&mut self) -> Result<Option<Section<'a>>, Malformed> {
        if self.is_empty() {
            return Ok(None);
        }
        let head = self.varint()?;
        Ok(Some(Section {
            tag: head >> 1,
            required: head & 1 == 1,
            body: Reader::new(self.blob("a section's length", usize::MAX)?),
        }))
    }
}

/// A tagged, length-prefixed piece of a format. Later versions add tags, or fields at a body's end.
#[derive(Debug)]
pub(crate) struct Section<'a> {
    pub(crate) tag: u64,
    required: bool,
    pub(crate) body: Reader<'a>,
}

impl Section<'_> {
    /// Passes over a section whose tag is unknown, unless its writer marked it must-understand.
    pub(crate) fn skip(&self) -> Result<(), Malformed> {
        if self.required {
            return Err(Malformed::UnknownSection(self.tag));
        }
        Ok(())
    }
}

/// Appends what [`Reader`] reads.
pub(crate) trait Writer {
    fn put_varint(&mut self, value: u64);
    fn put_signed(&mut self, value: i64);
    fn put_u64(&mut self, value: u64);
    fn put_blob(&mut self, bytes: &[u8]);
    fn put_section(&mut self, tag: u64, required: bool, body: impl FnOnce(&mut Self));

    fn put_text(&mut self, text: &str) {
        self.put_blob(text.as_bytes());
    }
}

impl Writer for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn put_signed(&mut self, value: i64) {
        self.put_varint(((value << 1) ^ (value >> 63)) as u64);
    }

    fn put_u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_blob(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    fn put_section(&mut self, tag: u64, required: bool, body: impl FnOnce(&mut Self)) {
        self.put_varint(tag << 1 | u64::from(required));
        let start = self.len();
        body(self);
        let len = self.len() - start;
        self.put_varint(len as u64);
        self[start..].rotate_left(len);
    }
}

/// The bytes that `write` makes.
pub(crate) fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_at_every_width() {
        for value in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, u64::MAX >> bit]) {
            let mut out = Vec::new();
            out.put_varint(value);
            out.put_signed(value as i64);
            let mut reader = Reader::new(&out);
            assert_eq!(reader.varint(), Ok(value));
            assert_eq!(reader.signed(), Ok(value as i64));
            assert_eq!(reader.finish(), Ok(()));
        }
    }

    #[test]
    fn overlong_and_cut_varints_are_refused() {
        let overlong = Reader::new(&[0xff; 11]).varint();
        assert_eq!(overlong, Err(Malformed::Invalid("varint")));
        assert_eq!(Reader::new(&[0x80]).varint(), Err(Malformed::Truncated));
    }

    #[test]
    fn only_optional_sections_can_be_skipped() {
        let mut out = Vec::new();
        out.put_section(7, false, |body| body.extend([1; 200]));
        out.put_section(8, true, |body| body.push(2));
        let mut reader = Reader::new(&out);
        let first = reader.section().unwrap().unwrap();
        assert_eq!((first.tag, first.body.rest()), (7, &[1; 200][..]));
        assert_eq!(first.skip(), Ok(()));
        let second = reader.section().unwrap().unwrap();
        assert_eq!(second.skip(), Err(Malformed::UnknownSection(8)));
        assert!(reader.section().unwrap().is_none());
    }
}
