//! Types with many serde shapes and attributes, and random values of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire::sim::Rng;

/// What a value has that some path may refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    SkippedVariant,
    Tag,
    Untagged,
    Flatten,
    SkipIf,
    OneSidedSkip,
    NotFinite,
    SomeNull,
}

impl Feature {
    /// What a refusal must say.
    pub fn words(self) -> &'static str {
        match self {
            Self::SkippedVariant => "#[serde(skip)]",
            Self::Tag => "#[serde(tag)]",
            Self::Untagged => "untagged",
            Self::Flatten => "flatten",
            Self::SkipIf => "skip_serializing_if",
            Self::OneSidedSkip => "skip_deserializing",
            Self::NotFinite => "no number for",
            Self::SomeNull => "`Some` of a unit",
        }
    }
}

macro_rules! values {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        $item
    )*};
}

values! {
    pub enum Order {
        Wait,
        #[serde(skip)]
        #[allow(dead_code, reason = "it only moves the others' indexes")]
        Preview,
        Sell(u8),
        #[serde(alias = "Raze")]
        Demolish(u8),
        Build { kind: u8, at: (i16, i16) },
    }

    #[serde(tag = "type")]
    pub enum Tagged {
        Stop,
        Go { x: i32, path: Vec<Point>, then: Option<Plain> },
        Look(Point),
    }

    #[serde(tag = "t", content = "c")]
    pub enum Adjacent {
        Stop,
        Wait(u32),
        Swap(u8, String),
        Go { x: i32 },
    }

    #[serde(untagged)]
    pub enum Untagged {
        Number(u8),
        Text(String),
        Pair(bool, i64),
        Place { x: i32, y: i32 },
        Nothing,
    }

    pub struct Sparse {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub a: Option<u8>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub b: Option<u8>,
    }

    pub struct Flat {
        pub id: u8,
        #[serde(flatten)]
        pub at: Point,
    }

    pub struct Point {
        pub x: i32,
        pub y: i32,
    }

    pub enum Plain {
        Unit,
        Newtype(u16),
        Empty(()),
        Tuple(u8, String),
        Struct { on: bool },
    }

    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Renamed {
        #[serde(alias = "hp", alias = "life")]
        hit_points: u16,
        #[serde(default)]
        armour_class: i8,
        #[serde(skip)]
        cache: Vec<u8>,
    }

    pub struct OneSided {
        first: u8,
        #[serde(skip_deserializing)]
        derived: u8,
        last: u8,
    }

    #[serde(transparent)]
    pub struct Transparent {
        inner: Vec<u16>,
    }

    #[serde(from = "u32", into = "u32")]
    pub struct Packed([u8; 4]);

    pub struct Marker;

    pub struct Pair<A, B>(A, B);

    pub enum Shape {
        Unsigned(u8, u16, u32, u64, u128, usize),
        Signed(i8, i16, i32, i64, i128),
        Floats(f32, f64),
        Text(String, char, bool),
        Units((), Marker, [u8; 0], Vec<()>),
        Numbers(Vec<u8>, Vec<i64>, [u16; 3]),
        Options(Option<Option<u8>>, Option<()>),
        Std(IpAddr, Duration, Range<u8>, Result<u8, String>),
        Sets(HashSet<u16>, BTreeSet<i8>),
        Generic(Pair<u8, Pair<String, Pair<bool, u8>>>),
        Plain(Plain),
        Renamed(Renamed),
        Transparent(Transparent),
        Packed(Packed),
        Order(Order),
        Tagged(Tagged),
        Adjacent(Adjacent),
        Untagged(Vec<Untagged>),
        Sparse(Sparse),
        Flat(Flat),
        OneSided(OneSided),
        Both(Box<Shape>, Box<Shape>),
        Named { inner: Option<Box<Shape>>, after: u8 },
        List(Vec<Shape>),
        Queue(VecDeque<Shape>),
        Sorted(BTreeMap<String, Shape>),
        Hashed(HashMap<u8, Shape>),
    }
}

impl From<u32> for Packed {
    fn from(word: u32) -> Self {
        Self(word.to_le_bytes())
    }
}

impl From<Packed> for u32 {
    fn from(packed: Packed) -> Self {
        Self::from_le_bytes(packed.0)
    }
}

pub struct Sampler {
    rng: Rng,
    features: BTreeSet<Feature>,
}

impl Sampler {
    pub fn sample(seed: u64) -> (Shape, BTreeSet<Feature>) {
        let mut sampler = Self {
            rng: Rng::new(seed),
            features: BTreeSet::new(),
        };
        (sampler.shape(3), sampler.features)
    }

    fn below(&mut self, end: u64) -> u64 {
        self.rng.next_u64() % end
    }

    /// Of any width, so that varints of every length come up.
    fn bits(&mut self) -> u64 {
        self.rng.next_u64() >> self.below(64)
    }

    fn coin(&mut self) -> bool {
        self.below(2) == 0
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.coin().then(|| make(self))
    }

    fn several<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.below(4)).map(|_| make(self)).collect()
    }

    fn text(&mut self) -> String {
        self.several(|it| ['a', '"', 'é', '\0', '雪'][it.below(5) as usize])
    }

    fn point(&mut self) -> Point {
        Point {
            x: self.bits() as i32,
            y: -(self.below(99) as i32),
        }
    }

    fn plain(&mut self) -> Plain {
        match self.below(5) {
            0 => Plain::Unit,
            1 => Plain::Newtype(self.bits() as u16),
            2 => Plain::Empty(()),
            3 => Plain::Tuple(self.bits() as u8, self.text()),
            _ => Plain::Struct { on: self.coin() },
        }
    }

    fn note(&mut self, feature: Feature, is_there: bool) {
        self.features.extend(is_there.then_some(feature));
    }

    fn shape(&mut self, depth: u32) -> Shape {
        let inner = |it: &mut Self| it.shape(depth - 1);
        match self.below(if depth == 0 { 3 } else { 9 }) {
            0 | 1 => self.ordinary(),
            2 => self.attributed(),
            3 => Shape::Both(inner(self).into(), inner(self).into()),
            4 => Shape::Named {
                inner: self.maybe(inner).map(Box::new),
                after: self.bits() as u8,
            },
            5 => Shape::List(self.several(inner)),
            6 => Shape::Queue(self.several(inner)),
            7 => Shape::Sorted(self.several(|it| (it.text(), inner(it)))),
            _ => Shape::Hashed(self.several(|it| (it.bits() as u8, inner(it)))),
        }
    }

    fn ordinary(&mut self) -> Shape {
        let (n, wide) = (self.bits(), u128::from(self.bits()) << self.below(64));
        match self.below(14) {
            0 => Shape::Unsigned(n as u8, n as u16, n as u32, n, wide, n as usize),
            1 => Shape::Signed(n as i8, n as i16, n as i32, !n as i64, !wide as i128),
            2 => {
                let narrow =
                    Some(f32::from_bits(self.rng.next_u64() as u32)).filter(|it| it.is_finite());
                let wide = Some(f64::from_bits(self.rng.next_u64()))
                    .filter(|it| it.is_finite() && n % 4 > 0);
                self.note(Feature::NotFinite, wide.is_none());
                Shape::Floats(narrow.unwrap_or(-0.0), wide.unwrap_or(f64::NEG_INFINITY))
            }
            3 => Shape::Text(
                self.text(),
                char::from_u32(n as u16 as u32).unwrap_or('?'),
                self.coin(),
            ),
            4 => Shape::Units((), Marker, [], self.several(|_| ())),
            5 => Shape::Numbers(
                self.several(|it| it.bits() as u8),
                self.several(|it| !it.bits() as i64),
                [n as u16; 3],
            ),
            6 => {
                let (nested, unit) = (self.maybe(|it| it.maybe(|_| n as u8)), self.maybe(|_| ()));
                self.note(Feature::SomeNull, nested == Some(None) || unit.is_some());
                Shape::Options(nested, unit)
            }
            7 => Shape::Std(
                Ipv4Addr::from(n as u32).into(),
                Duration::from_nanos(n),
                3..n as u8,
                self.maybe(|_| n as u8).ok_or(self.text()),
            ),
            8 => Shape::Sets(
                self.several(|it| it.bits() as u16),
                self.several(|it| it.bits() as i8),
            ),
            9 => Shape::Generic(Pair(n as u8, Pair(self.text(), Pair(self.coin(), 7)))),
            10 => Shape::Plain(self.plain()),
            11 => Shape::Renamed(Renamed {
                hit_points: n as u16,
                armour_class: n as i8,
                cache: Vec::new(),
            }),
            12 => Shape::Transparent(Transparent {
                inner: self.several(|it| it.bits() as u16),
            }),
            _ => Shape::Packed((n as u32).into()),
        }
    }

    fn attributed(&mut self) -> Shape {
        let (n, pick) = (self.bits() as u8, self.below(4));
        let (shape, feature) = match self.below(7) {
            0 => {
                let build = Order::Build {
                    kind: n,
                    at: (-1, n.into()),
                };
                let order =
                    [Order::Wait, Order::Sell(n), Order::Demolish(n), build][pick as usize].clone();
                (
                    Shape::Order(order),
                    (pick > 0).then_some(Feature::SkippedVariant),
                )
            }
            1 => {
                let go = Tagged::Go {
                    x: n.into(),
                    path: self.several(Self::point),
                    then: self.maybe(Self::plain),
                };
                let all = [Tagged::Stop, Tagged::Look(self.point()), go.clone(), go];
                (
                    Shape::Tagged(all[pick as usize].clone()),
                    Some(Feature::Tag),
                )
            }
            2 => {
                let all = [
                    Adjacent::Stop,
                    Adjacent::Wait(n.into()),
                    Adjacent::Swap(n, self.text()),
                    Adjacent::Go { x: -1 },
                ];
                (
                    Shape::Adjacent(all[pick as usize].clone()),
                    Some(Feature::Tag),
                )
            }
            3 => {
                let list: Vec<_> = self.several(Self::untagged);
                let feature = list.first().map(|_| Feature::Untagged);
                (Shape::Untagged(list), feature)
            }
            4 => {
                let (a, b) = (self.maybe(|_| n), self.maybe(|_| 1));
                (
                    Shape::Sparse(Sparse { a, b }),
                    a.and(b).is_none().then_some(Feature::SkipIf),
                )
            }
            5 => (
                Shape::Flat(Flat {
                    id: n,
                    at: self.point(),
                }),
                Some(Feature::Flatten),
            ),
            _ => (
                Shape::OneSided(OneSided {
                    first: n,
                    derived: 0,
                    last: n | 1,
                }),
                Some(Feature::OneSidedSkip),
            ),
        };
        self.features.extend(feature);
        shape
    }

    fn untagged(&mut self) -> Untagged {
        match self.below(5) {
            0 => Untagged::Number(self.bits() as u8),
            1 => Untagged::Text(self.text()),
            2 => Untagged::Pair(self.coin(), !self.bits() as i64),
            3 => Untagged::Place {
                x: self.bits() as i32,
                y: 0,
            },
            _ => Untagged::Nothing,
        }
    }
}
