//! A position in a text, with the small steps that the readers of values share.

use crate::model::memo::holds;
use crate::rules::characters::is_in;

/// Whether `c` can be part of a token: a digit, a letter that has case, or an accent. Scripts
/// without case (Chinese, Arabic, Thai and others) put words right beside a number or a code.
#[inline]
pub(super) fn is_word(c: char) -> bool {
    holds!(
        c,
        c.is_ascii_digit()
            || c.is_lowercase()
            || c.is_uppercase()
            || ('\u{300}'..='\u{36f}').contains(&c)
    )
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn rest(self) -> &'a str {
        &self.text[self.at..]
    }

    #[inline]
    pub(super) fn before(self) -> &'a str {
        &self.text[..self.at]
    }

    /// Moves on only if `read` succeeds.
    #[inline]
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }

    #[inline]
    pub(super) fn bytes(self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Takes the first of `options` that comes next, ignoring case.
    #[inline(always)]
    pub(super) fn eat<'o, const N: usize>(&mut self, options: &[&'o str; N]) -> Option<&'o str> {
        // Mostly none does, which two bytes show. Inlined, this is a few comparisons with constants.
        let folded = |bytes: &[u8], at: usize| bytes.get(at).map_or(0, |byte| byte | 0x20);
        let (first, second) = (folded(self.bytes(), 0), folded(self.bytes(), 1));
        let may_come = options.iter().fold(false, |any, option| {
            let is_second = option.len() == 1 || second == folded(option.as_bytes(), 1);
            any | (first == folded(option.as_bytes(), 0)) & is_second
        });
        if may_come { self.eat_one_of(options) } else { None }
    }

    fn eat_one_of<'o>(&mut self, options: &[&'o str]) -> Option<&'o str> {
        let rest = self.bytes();
        let found = options.iter().find(|option| {
            rest.get(..option.len()).is_some_and(|it| it.eq_ignore_ascii_case(option.as_bytes()))
        })?;
        self.at += found.len();
        Some(found)
    }

    #[inline]
    pub(super) fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    #[inline]
    pub(super) fn take_at_most(&mut self, most: usize, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let len: usize =
            rest.chars().take(most).take_while(|&c| wanted(c)).map(char::len_utf8).sum();
        self.at += len;
        &rest[..len]
    }

    #[inline]
    pub(super) fn take_ascii(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.bytes().iter().take_while(|byte| wanted(byte)).count();
        &self.text[start..self.at]
    }

    #[inline]
    pub(super) fn digits(&mut self) -> &'a str {
        self.take_ascii(u8::is_ascii_digit)
    }

    #[inline]
    pub(super) fn letters(&mut self) -> &'a str {
        self.take_ascii(u8::is_ascii_alphabetic)
    }

    /// Takes a run of digits whose length is in `lengths`, which end at four or below.
    #[inline]
    pub(super) fn integer(&mut self, lengths: std::ops::RangeInclusive<usize>) -> Option<u16> {
        let run = self.attempt(|c| Some(c.digits()).filter(|run| lengths.contains(&run.len())))?;
        Some(run.bytes().fold(0, |number, digit| number * 10 + u16::from(digit - b'0')))
    }

    #[inline]
    pub(super) fn ends_word(self) -> bool {
        !self.rest().starts_with(is_word)
    }

    #[inline]
    pub(super) fn ends_token(self) -> bool {
        self.ends_word() && self.joiner() == 0
    }

    /// The length of the punctuation here, if it joins two parts of one token.
    #[inline]
    fn joiner(self) -> usize {
        let len = match self.bytes() {
            [b'_', b'_', ..] => 2,
            [b'_' | b'-' | b'.' | b'@', ..] => 1,
            _ => return 0,
        };
        if self.rest()[len..].starts_with(is_word) { len } else { 0 }
    }

    #[inline]
    pub(super) fn token_end(mut self) -> usize {
        loop {
            self.take(is_word);
            match self.joiner() {
                0 if self.is_mailbox_tag() => self.at += 1,
                0 => return self.at,
                len => self.at += len,
            }
        }
    }

    /// The `+` of `ann+shop@example.com`, which anywhere else is a sum.
    #[inline]
    fn is_mailbox_tag(self) -> bool {
        let Some(tag) = self.rest().strip_prefix('+') else { return false };
        tag.starts_with(is_word) && tag.chars().find(|&c| !is_word(c) && c != '.') == Some('@')
    }

    /// The word before this position and where it starts, if only a little punctuation is between.
    pub(super) fn previous_word(self) -> (Self, &'a str) {
        let back = |from: usize, most: usize, wanted: fn(u8) -> bool| {
            let mut at = from;
            while at > from.saturating_sub(most) && wanted(self.text.as_bytes()[at - 1]) {
                at -= 1;
            }
            at
        };
        let end = back(self.at, 8, |byte| is_in(" \t:=#*`\"'(_\\", byte.into()));
        let start = back(end, 24, |byte| byte.is_ascii_alphabetic());
        (Self { at: start, ..self }, &self.text[start..end])
    }
}
