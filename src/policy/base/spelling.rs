//! A call's `init` also holds the runtime's own fields, so an unknown name there is wrong only if it is nearly ours.

/// The first of `names` that `given` is a likely slip for: one letter added, dropped or changed, or two swapped.
pub fn near_miss(given: &str, names: &[&'static str]) -> Option<&'static str> {
    let given = stem(given);
    names.iter().copied().find(|name| strsim::osa_distance(&given, &stem(name)) <= 1)
}

/// Lower case, with no separators and no unit.
fn stem(name: &str) -> String {
    let letters = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    letters.strip_suffix("ms").unwrap_or(&letters).into()
}
