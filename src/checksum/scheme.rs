//! The versions of the checksum scheme, and the collections whose order doesn't count.

/// How a value becomes a checksum. Peers must share it, and a replay names its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Scheme {
    /// A hash set is a sequence like any other.
    OrderedSets = 1,
    /// A hash set is a map from its elements to nothing.
    #[default]
    UnorderedSets = 2,
}

impl Scheme {
    pub(crate) fn from_version(version: u64) -> Option<Self> {
        let all = [Self::OrderedSets, Self::UnorderedSets];
        all.into_iter().find(|scheme| scheme.version() == version)
    }

    pub(crate) fn version(self) -> u64 {
        self as u64
    }
}

/// Whether `I` is a hash table or an iterator over one, so that its order is chance.
///
/// Serde has no sets, but `collect_seq` is handed the collection, whose type has a name.
#[inline(always)]
pub(super) fn is_hash_table<I>() -> bool {
    let name = std::any::type_name::<I>();
    // The compiler settles this for a `Vec` or a slice.
    !name.starts_with("&alloc::") && !name.starts_with("&[") && names_hash_table(name)
}

fn names_hash_table(name: &str) -> bool {
    let mut paths = name.split('<').map(|path| path.trim_start_matches('&'));
    let source = paths.find(|path| !path.starts_with("core::iter::adapters::"));
    source.is_some_and(|path| {
        path.ends_with("HashSet")
            || path.starts_with("std::collections::hash::")
            || path.starts_with("hashbrown::")
    })
}
