//! Values between two others, and the ready-made kinds.

use std::array;
use std::f32::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

/// Where a value lies between two others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mix {
    /// 0 is the first value and 1 the second. Beyond 1 is extrapolation.
    pub share: f32,
    /// The time from the first to the second. It is 0 for two opinions of one moment.
    pub seconds: f32,
}

/// A value that a [`Track`](super::Track) can draw between its updates.
///
/// It is ready-made for `f32`, `f64`, arrays, pairs, triples, [`Angle`], [`Rotation`], [`Pose`] and [`Motion`].
pub trait Interpolate: Clone {
    /// The value at `mix` on the way to `next`. Copy what can't be mixed, such as an animation's name.
    fn interpolate(&self, next: &Self, mix: Mix) -> Self;

    /// Whether it is free of NaN and infinity.
    fn is_finite(&self) -> bool;

    /// Whether to jump to `next`, and not to move there. Compare a count of teleports here, and the jump
    /// is seen even if its own update is lost.
    fn jumps_to(&self, next: &Self) -> bool {
        let _ = next;
        false
    }
}

macro_rules! scalars {
    ($($float:ty),*) => {$(
        impl Interpolate for $float {
            fn interpolate(&self, next: &Self, mix: Mix) -> Self {
                self + (next - self) * Self::from(mix.share)
            }

            fn is_finite(&self) -> bool {
                <$float>::is_finite(*self)
            }
        }
    )*};
}

scalars!(f32, f64);

impl<T: Interpolate, const N: usize> Interpolate for [T; N] {
    fn interpolate(&self, next: &Self, mix: Mix) -> Self {
        array::from_fn(|index| self[index].interpolate(&next[index], mix))
    }

    fn is_finite(&self) -> bool {
        self.iter().all(T::is_finite)
    }

    fn jumps_to(&self, next: &Self) -> bool {
        self.iter().zip(next).any(|(it, next)| it.jumps_to(next))
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt),*) => {
        impl<$($name: Interpolate),*> Interpolate for ($($name,)*) {
            fn interpolate(&self, next: &Self, mix: Mix) -> Self {
                ($(self.$index.interpolate(&next.$index, mix),)*)
            }

            fn is_finite(&self) -> bool {
                $(self.$index.is_finite())&&*
            }

            fn jumps_to(&self, next: &Self) -> bool {
                $(self.$index.jumps_to(&next.$index))||*
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);

/// An angle in radians, which turns the shorter way. The result is not brought into any range.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Angle(pub f32);

impl Interpolate for Angle {
    fn interpolate(&self, next: &Self, mix: Mix) -> Self {
        let turn = (next.0 - self.0 + PI).rem_euclid(TAU) - PI;
        Self(self.0 + turn * mix.share)
    }

    fn is_finite(&self) -> bool {
        self.0.is_finite()
    }
}

/// A quaternion as `[x, y, z, w]`, which turns the shorter way at an even rate.
///
/// It need not have length 1. One of length 0 is no rotation at all, and counts as not finite.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Rotation(pub [f32; 4]);

impl Default for Rotation {
    fn default() -> Self {
        Self([0.0, 0.0, 0.0, 1.0])
    }
}

impl Rotation {
    fn unit(&self) -> [f64; 4] {
        let parts = self.0.map(f64::from);
        let length = parts.iter().map(|it| it * it).sum::<f64>().sqrt();
        parts.map(|it| it / length)
    }
}

impl Interpolate for Rotation {
    fn interpolate(&self, next: &Self, mix: Mix) -> Self {
        let (from, to, share) = (self.unit(), next.unit(), f64::from(mix.share));
        let cosine: f64 = from.iter().zip(to).map(|(a, b)| a * b).sum();
        // The least angle keeps the division sound, and the weights there are the linear ones.
        let angle = cosine.abs().min(1.0).acos().max(1e-6);
        let [a, b] = [1.0 - share, share].map(|it| (it * angle).sin() / angle.sin());
        let b = b * cosine.signum();
        Self(array::from_fn(|index| {
            (a * from[index] + b * to[index]) as f32
        }))
    }

    fn is_finite(&self) -> bool {
        self.unit().is_finite()
    }
}

/// A place and a rotation in three dimensions. In two, use `([f32; 2], Angle)`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pose {
    /// Where it is.
    pub position: [f32; 3],
    /// How it is turned.
    pub rotation: Rotation,
}

impl Interpolate for Pose {
    fn interpolate(&self, next: &Self, mix: Mix) -> Self {
        Self {
            position: self.position.interpolate(&next.position, mix),
            rotation: self.rotation.interpolate(&next.rotation, mix),
        }
    }

    fn is_finite(&self) -> bool {
        self.position.is_finite() && self.rotation.is_finite()
    }
}

/// A position and its velocity, each an array of `f32`. It moves on a Hermite curve, so turns stay round
/// even when updates are rare.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Motion<T> {
    /// Where it is.
    pub position: T,
    /// In units a second.
    pub velocity: T,
}

impl<const D: usize> Interpolate for Motion<[f32; D]> {
    fn interpolate(&self, next: &Self, mix: Mix) -> Self {
        let Mix { share, seconds } = mix;
        if share > 1.0 {
            let ahead = (share - 1.0) * seconds;
            let position = array::from_fn(|axis| next.position[axis] + next.velocity[axis] * ahead);
            return Self { position, ..*next };
        }
        let rest = 1.0 - share;
        let position = array::from_fn(|axis| {
            let way = next.position[axis] - self.position[axis];
            let bend = rest * self.velocity[axis] - share * next.velocity[axis];
            self.position[axis]
                + share * (share * (3.0 - 2.0 * share) * way + rest * bend * seconds)
        });
        let velocity = self.velocity.interpolate(&next.velocity, mix);
        Self { position, velocity }
    }

    fn is_finite(&self) -> bool {
        self.position.is_finite() && self.velocity.is_finite()
    }
}
