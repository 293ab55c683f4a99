//! The words and letters that multiply a figure by a power of ten.

use super::Currency;
use super::words::{first_word, past_gap};
use crate::rules::characters::{is_alphabetic, lowercase};
use crate::rules::word_lists::Words;

/// When a word is known to be a multiplier.
#[derive(Clone, Copy)]
enum When {
    Always,
    /// `5m` may be minutes, but `$5m` is not.
    Money,
    /// `5k` too, though `5 K` may be kelvin.
    MoneyOrTouching,
    /// `5 mil` is thousands in Madrid and millions in London, and `500 CR` may be a credit.
    Never,
}

static WORDS: Words<(i32, When)> = Words::new(&[
    ((2, When::Always), "hundred hundert 百 백"),
    ((3, When::Always), "thousand thousands tausend tsd mille mila duizend tys тыс тысяч тысячи"),
    ((3, When::Always), "千 천 हज़ार हजार ألف آلاف ribu"),
    ((3, When::MoneyOrTouching), "k"),
    ((3, When::Never), "mil"),
    ((4, When::Always), "万 萬 만"),
    ((5, When::Always), "lakh lakhs lac lacs लाख"),
    (
        (6, When::Always),
        "million millions millionen mio mln millón millon millones milione milioni",
    ),
    ((6, When::Always), "milhão milhões miljoen miljoner milyon juta"),
    ((6, When::Always), "млн миллион миллиона миллионов مليون"),
    ((6, When::Money), "m mm mn"),
    ((7, When::Always), "crore crores करोड़"),
    ((7, When::Never), "cr"),
    ((8, When::Always), "億 亿 억"),
    ((9, When::Always), "billion billions bn bln milliard milliards milliarde milliarden mrd mld"),
    ((9, When::Always), "miliardi miljard bilhões млрд مليار"),
    ((9, When::Money), "b"),
    ((12, When::Always), "trillion trillions tn billionen 兆"),
]);

pub(super) struct Multiplier {
    pub power: i32,
    pub certain: bool,
    /// Where it ends.
    pub len: usize,
}

/// The multiplier at the start of `rest`, which may be several: `hundred thousand`, `千万`.
#[inline]
pub(super) fn after(rest: &str, is_money: bool) -> Option<Multiplier> {
    let mut all = one(rest, is_money)?;
    if let Some(next) = one(&rest[all.len..], false).filter(|next| next.certain) {
        all = Multiplier { power: all.power + next.power, len: all.len + next.len, ..all };
    }
    Some(all)
}

fn one(rest: &str, is_money: bool) -> Option<Multiplier> {
    let next = past_gap(rest);
    let first = next.chars().next().filter(|&c| is_alphabetic(c))?;
    let whole = first_word(next);
    // `kEUR`, `MUSD`.
    let is_code = whole.get(1..).and_then(Currency::of_code).is_some();
    let word = if whole.is_empty() || is_code { &next[..first.len_utf8()] } else { whole };
    if word.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let lower = lowercase(word);
    let name = if is_code && lower == "t" { "k" } else { &lower };
    let &(power, when) = WORDS.get(name)?;
    let mut len = rest.len() - next.len() + word.len();
    // The stop of `Mio. €` ends no sentence.
    if rest[len..].strip_prefix('.').and_then(Currency::after).is_some() {
        len += 1;
    }
    let is_money = is_money || Currency::after(&rest[len..]).is_some();
    let certain = match when {
        When::Always => true,
        When::Money => is_money,
        When::MoneyOrTouching => is_money || next.len() == rest.len(),
        When::Never => false,
    };
    Some(Multiplier { power, certain, len })
}
