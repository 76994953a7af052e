//! The vector functions that SIMD libraries leave out.

use std::f64::consts::{LN_2, LOG2_E, PI};

use fearless_simd::{f64x8, prelude::*};

pub const LANES: usize = 8;

/// Adding this to a small number leaves it rounded to an integer, in the low bits of the sum.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// 1/k! for k from 0.
const INVERSE_FACTORIALS: [f64; 19] = {
    let mut terms = [1.0; 19];
    let mut k = 1;
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

/// e^x for x ≤ 0, to 1e-14. It levels off at e^-100, since smaller results lead to subnormal products, which are slow.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    let x = x.max(-100.0);
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-LN_2, x);
    let mut series = f64x8::splat(simd, INVERSE_FACTORIALS[11]);
    for k in (0..11).rev() {
        series = series.mul_add(rest, INVERSE_FACTORIALS[k]);
    }
    f64x8::from_bits(series.to_bits() + (shifted.to_bits() << 52))
}

/// cos(πx), to 1e-13.
#[inline(always)]
pub fn cos_pi<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    let shifted = x + ROUNDER;
    let angle = (x - (shifted - ROUNDER)) * PI;
    let square = -(angle * angle);
    let mut series = f64x8::splat(simd, INVERSE_FACTORIALS[18]);
    for k in (0..9).rev() {
        series = series.mul_add(square, INVERSE_FACTORIALS[2 * k]);
    }
    // An odd number of half turns flips the sign.
    f64x8::from_bits(series.to_bits() ^ (shifted.to_bits() << 63))
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn vector_functions_match_the_standard_library() {
        for i in 0..10_000 {
            let x = i as f64 * 0.00991;
            let (e, c) = dispatch!(Level::new(), simd => (
                exp(simd, f64x8::splat(simd, -x)).as_slice()[0],
                cos_pi(simd, f64x8::splat(simd, x - 50.0)).as_slice()[0],
            ));
            assert!((e / (-x).exp() - 1.0).abs() < 2e-14, "exp at {x}");
            assert!((c - (PI * (x - 50.0)).cos()).abs() < 1e-13, "cos at {x}");
        }
    }
}
