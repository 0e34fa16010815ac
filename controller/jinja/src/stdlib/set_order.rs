//! The order in which Python lists a set of integers.
//!
//! It follows from the hash table and is the same on every run, so files that Ansible wrote have it.

const NEIGHBOURS: usize = 9;

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Empty,
    Removed,
    Full(i64),
}

pub struct IntegerSet {
    slots: Vec<Slot>,
    /// Slots that are not empty.
    touched: usize,
    length: usize,
}

impl FromIterator<i64> for IntegerSet {
    fn from_iter<I: IntoIterator<Item = i64>>(numbers: I) -> Self {
        let mut set = Self { slots: vec![Slot::Empty; 8], touched: 0, length: 0 };
        numbers.into_iter().for_each(|number| set.insert(number));
        set
    }
}

impl IntegerSet {
    pub fn members(&self) -> impl Iterator<Item = i64> {
        self.slots.iter().filter_map(|slot| if let Slot::Full(number) = slot { Some(*number) } else { None })
    }

    /// Where the number is, or else where it would go.
    fn find(&self, number: i64) -> usize {
        let hash = match number % ((1 << 61) - 1) {
            -1 => -2,
            other => other,
        } as usize;
        let mask = self.slots.len() - 1;
        let (mut start, mut perturbation, mut vacated) = (hash & mask, hash, None);
        loop {
            for index in start..=if start + NEIGHBOURS <= mask { start + NEIGHBOURS } else { start } {
                match self.slots[index] {
                    Slot::Empty => return vacated.unwrap_or(index),
                    Slot::Removed => vacated = Some(index),
                    Slot::Full(other) if other == number => return index,
                    Slot::Full(_) => {}
                }
            }
            perturbation >>= 5;
            start = (start * 5 + 1).wrapping_add(perturbation) & mask;
        }
    }

    fn contains(&self, number: i64) -> bool {
        self.slots[self.find(number)] == Slot::Full(number)
    }

    fn place(&mut self, number: i64) {
        let index = self.find(number);
        self.touched += usize::from(self.slots[index] == Slot::Empty);
        self.length += usize::from(self.slots[index] != Slot::Full(number));
        self.slots[index] = Slot::Full(number);
    }

    fn insert(&mut self, number: i64) {
        self.place(number);
        if self.is_crowded(0) {
            self.resize(self.length * if self.length > 50_000 { 2 } else { 4 });
        }
    }

    fn remove(&mut self, number: i64) -> bool {
        let (index, was_there) = (self.find(number), self.contains(number));
        if was_there {
            self.slots[index] = Slot::Removed;
            self.length -= 1;
        }
        was_there
    }

    fn is_crowded(&self, more: usize) -> bool {
        (self.touched + more) * 5 >= (self.slots.len() - 1) * 3
    }

    fn resize(&mut self, above: usize) {
        let members: Vec<_> = self.members().collect();
        *self = Self { slots: vec![Slot::Empty; (above + 1).next_power_of_two().max(8)], touched: 0, length: 0 };
        members.into_iter().for_each(|number| self.place(number));
    }

    fn merged(mut self, other: &Self) -> Self {
        if other.length > 0 && self.is_crowded(other.length) {
            self.resize((self.length + other.length) * 2);
        }
        if self.touched == 0 && self.slots.len() == other.slots.len() {
            return Self { slots: other.slots.clone(), ..*other };
        }
        other.members().for_each(|number| self.insert(number));
        self
    }

    fn copy(&self) -> Self {
        Self::from_iter([]).merged(self)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.copy().merged(other)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (larger, smaller) = if other.length > self.length { (other, self) } else { (self, other) };
        smaller.members().filter(|number| larger.contains(*number)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        if self.length / 4 <= other.length {
            return self.members().filter(|number| !other.contains(*number)).collect();
        }
        let mut rest = self.copy();
        other.members().for_each(|number| _ = rest.remove(number));
        rest
    }

    pub fn symmetric_difference(&self, other: &Self) -> Self {
        let mut result = other.copy();
        for number in self.members() {
            if !result.remove(number) {
                result.insert(number);
            }
        }
        result
    }
}
