//! Counter-based random numbers: Philox4x32-10, from "Parallel Random Numbers: As Easy as 1, 2, 3" by Salmon,
//! Moraes, Dror and Shaw.

use std::f32::consts::TAU;

use super::val::Val;
use crate::element::Integer;

const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// 128 random bits. See [`random`].
#[derive(Clone, Copy, Debug)]
pub struct Random([Val<u32>; 4]);

/// Random numbers that depend only on a seed and a counter, and so are the same on every back end.
///
/// The counter has up to four parts, of which the low 32 bits count. Give it the element's index, and for new
/// numbers in each frame also a value that changes, as in `random(seed, [frame, y, x]).normal()`. The generator is
/// Philox4x32-10, which is not meant for cryptography.
pub fn random<T: Integer, const N: usize>(
    seed: impl Into<Val<u64>>,
    counter: [Val<T>; N],
) -> Random {
    const { assert!(N <= 4, "a counter has at most four parts") };
    let halves = |wide: Val<u64>| [wide.cast::<u32>(), (wide >> 32).cast()];
    let (mut key, multipliers) = (halves(seed.into()), MULTIPLIERS.map(Val::from));
    let key_steps = KEY_STEPS.map(Val::from);
    let mut words = std::array::from_fn(|part| {
        counter.get(part).map_or_else(|| 0.into(), |it| it.cast::<u32>())
    });
    for _ in 0..10 {
        let [low_0, high_0] = halves(words[0].cast::<u64>() * multipliers[0]);
        let [low_1, high_1] = halves(words[2].cast::<u64>() * multipliers[1]);
        words = [high_1 ^ words[1] ^ key[0], low_1, high_0 ^ words[3] ^ key[1], low_0];
        key = [key[0] + key_steps[0], key[1] + key_steps[1]];
    }
    Random(words)
}

impl Random {
    /// Four independent words.
    pub fn bits(self) -> [Val<u32>; 4] {
        self.0
    }

    /// A multiple of 2⁻²⁴ in `0.0..1.0`, from the first word.
    pub fn uniform(self) -> Val<f32> {
        fraction(self.0[0])
    }

    /// Normally distributed with mean 0 and variance 1, from the last two words. It takes a logarithm and a cosine,
    /// in whose last places the back ends may differ.
    pub fn normal(self) -> Val<f32> {
        ((1.0 - fraction(self.0[2])).ln() * -2.0).sqrt() * (fraction(self.0[3]) * TAU).cos()
    }
}

fn fraction(word: Val<u32>) -> Val<f32> {
    (word >> 8).cast::<f32>() * (f32::EPSILON / 2.0)
}
