//! Each operation against its definition, lane by lane.

use std::array::from_fn;
use std::fmt::Debug;

use bytemuck::{Pod, cast};
use fastrand::Rng;

use super::{Simd, Vector};
use crate::kernel::cpu::with_simd;

#[track_caller]
fn assert_lanes<T: Pod + PartialEq + Debug, const N: usize>(
    found: impl Vector,
    lane: impl Fn(usize) -> T,
) where
    [T; N]: Pod,
{
    assert_eq!(found.to::<[T; N]>(), from_fn(lane));
}

fn bits(count: usize, is_set: impl Fn(usize) -> bool) -> u64 {
    (0..count).map(|at| u64::from(is_set(at)) << at).sum()
}

fn check_arithmetic(simd: impl Simd, rng: &mut Rng) {
    let [x, y]: [[u32; 8]; 2] = from_fn(|_| from_fn(|_| rng.u32(..) >> (rng.u32(..4) * 8)));
    let (a, b) = (simd.vector(x), simd.vector(y));
    let (x8, y8): ([u8; 32], [u8; 32]) = (cast(x), cast(y));
    assert_lanes::<_, 8>(a & b, |i| x[i] & y[i]);
    assert_lanes::<_, 8>(a | b, |i| x[i] | y[i]);
    assert_lanes::<_, 32>(a.add8(b), |i| x8[i].wrapping_add(y8[i]));
    assert_lanes::<_, 32>(a.min8(b), |i| x8[i].min(y8[i]));
    let (x16, y16): ([u16; 16], [u16; 16]) = (cast(x), cast(y));
    assert_lanes::<_, 16>(a.max16(b), |i| x16[i].max(y16[i]));
    assert_lanes::<_, 8>(a.add32(b), |i| x[i].wrapping_add(y[i]));
    assert_lanes::<_, 8>(a.sub32(b), |i| x[i].wrapping_sub(y[i]));
    assert_lanes::<_, 8>(a.mul32(b), |i| x[i].wrapping_mul(y[i]));
    assert_lanes::<_, 32>(a.equal8(b), |i| 255 * u8::from(x8[i] == y8[i]));

    let both: [i32; 16] = cast([x, y]);
    assert_lanes::<_, 16>(a.narrow32(b), |i| both[i] as u16);
    assert_eq!(u64::from(a.fit16(b)), bits(16, |i| both[i] >> 16 == 0));
    let both: [i16; 32] = cast([x, y]);
    assert_lanes::<_, 32>(a.narrow16(b), |i| both[i] as u8);

    let (both, zero): ([u8; 64], _) = (cast([x, y]), simd.each8(0));
    let zeros = bits(64, |i| both[i] == 0);
    assert_eq!(a.equal8(zero).mask8(), zeros as u32);
    assert_eq!(a.equal8(zero).mask8_with(b.equal8(zero)), zeros);
}

fn check_shifts(simd: impl Simd, rng: &mut Rng) {
    let x64: [u64; 4] = from_fn(|_| rng.u64(..));
    let (a, x8, x32): (_, [u8; 32], [u32; 8]) = (simd.vector(x64), cast(x64), cast(x64));
    let by = rng.u8(..8);
    assert_lanes::<_, 32>(a.shr8(by), |i| x8[i] >> by);
    let by: [u32; 8] = from_fn(|_| rng.u32(..=32));
    assert_lanes::<_, 8>(a.shl32(simd.vector(by)), |i| x32[i].unbounded_shl(by[i]));
    assert_lanes::<_, 8>(a.shr32(simd.vector(by)), |i| x32[i].unbounded_shr(by[i]));
    let by: [u32; 4] = from_fn(|_| rng.u32(..=64));
    let counts = simd.vector(by.map(u64::from));
    assert_lanes::<_, 4>(a.shl64(counts), |i| x64[i].unbounded_shl(by[i]));
    assert_lanes::<_, 4>(a.shr64(counts), |i| x64[i].unbounded_shr(by[i]));
}

fn check_moves(simd: impl Simd, rng: &mut Rng) {
    let parts: [[u8; 16]; 4] = from_fn(|_| from_fn(|_| rng.u8(..)));
    let (a, b) = (
        simd.halves(&parts[0], &parts[1]),
        simd.halves(&parts[2], &parts[3]),
    );
    assert_lanes::<_, 2>(a.straddle(b), |half| parts[half + 1]);

    let at: [u8; 32] = from_fn(|_| rng.u8(..16) | (rng.u8(128..) * rng.u8(..2)));
    assert_lanes::<_, 32>(a.shuffle(simd.vector(at)), |i| {
        *parts[i / 16].get(usize::from(at[i])).unwrap_or(&0)
    });
    let at: [u8; 32] = from_fn(|_| rng.u8(..32));
    assert_lanes::<_, 32>(a.shuffle_with(b, simd.vector(at)), |i| {
        parts[i / 16 + usize::from(at[i] / 16 * 2)][usize::from(at[i] % 16)]
    });

    let [x, y]: [[u32; 8]; 2] = cast(parts);
    let at: [i8; 8] = from_fn(|_| rng.i8(0..8));
    assert_lanes::<_, 8>(a.permute32(at), |i| x[at[i] as usize]);
    let at: [i8; 8] = from_fn(|_| rng.i8(-1..8));
    assert_lanes::<_, 8>(a.permute32_or(at, b), |i| {
        usize::try_from(at[i]).map_or(y[i], |lane| x[lane])
    });
}

#[test]
fn each_operation_does_what_it_says() {
    let mut rng = Rng::with_seed(1);
    with_simd!(
        |simd| for _ in 0..500 {
            check_arithmetic(simd, &mut rng);
            check_shifts(simd, &mut rng);
            check_moves(simd, &mut rng);
        },
        println!("skipped the vector operations: the portable kernels are in use")
    );
}
