//! Keeps text from running as a formula when a CSV is opened in a spreadsheet.

use std::borrow::Cow;

/// Adds a leading `'` to text that a spreadsheet would run. Signed numbers are left alone.
pub fn guard(text: &str) -> Cow<'_, str> {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphanumeric) {
        return text.into();
    }
    let runs = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if runs && text.parse::<f64>().is_err() { format!("'{text}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::guard;

    #[test]
    fn formulas_are_quoted_and_numbers_are_not() {
        for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"] {
            assert_eq!(guard(formula), format!("'{formula}"));
        }
        for harmless in ["-5", "+1e-3", "a=b", ""] {
            assert_eq!(guard(harmless), harmless);
        }
    }
}
