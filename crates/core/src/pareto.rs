//! The results that no other beats.

/// Whether `one` is nowhere worse than `other`, and somewhere better. Less is better.
pub fn dominates(one: &[f64], other: &[f64]) -> bool {
    one != other && one.iter().zip(other).all(|(one, other)| one <= other)
}

/// Each member has a key and its losses. Of equal ones, the lowest key stays.
#[derive(Clone, Debug)]
pub struct Front<K>(Vec<(K, Vec<f64>)>);

impl<K> Default for Front<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Ord + Copy> Front<K> {
    /// Returns whether it joined. Members stay in order of their losses.
    pub fn offer(&mut self, key: K, losses: Vec<f64>) -> bool {
        if self.0.iter().any(|(member, theirs)| dominates(theirs, &losses) || (*theirs == losses && *member <= key)) {
            return false;
        }
        self.0.retain(|(_, theirs)| *theirs != losses && !dominates(&losses, theirs));
        self.0.insert(self.0.partition_point(|(_, theirs)| *theirs < losses), (key, losses));
        true
    }

    pub fn members(&self) -> &[(K, Vec<f64>)] {
        &self.0
    }

    pub fn keys(&self) -> impl Iterator<Item = K> + '_ {
        self.0.iter().map(|(key, _)| *key)
    }
}

impl<K: Ord + Copy> FromIterator<(K, Vec<f64>)> for Front<K> {
    fn from_iter<I: IntoIterator<Item = (K, Vec<f64>)>>(results: I) -> Self {
        let mut front = Self::default();
        for (key, losses) in results {
            front.offer(key, losses);
        }
        front
    }
}
