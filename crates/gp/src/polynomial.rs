//! Covariance that is a polynomial in the dot product s of two points' features: Σₚ cₚ·sᵖ.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::factor::Row;
use crate::features::{BLOCK, Features};
use crate::simd::LANES;

/// The polynomial and its derivative.
#[inline(always)]
pub fn at(coefficients: &[f64], s: f64) -> (f64, f64) {
    coefficients.iter().rev().fold((0.0, 0.0), |(value, slope), c| (value * s + c, slope * s + value))
}

/// `products` gets each s.
pub fn fill(coefficients: &[f64], points: &Features, query: &[f64], values: &mut [f64], products: &mut [f64]) {
    let outputs = values.as_chunks_mut::<BLOCK>().0.iter_mut().zip(products.as_chunks_mut::<BLOCK>().0);
    dispatch!(Level::new(), simd => for (row, (values, products)) in points.rows().zip(outputs) {
        for half in 0..2 {
            let (mut product, mut value) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for (block, &x) in row.iter().zip(query) {
                product = f64x8::load_array_ref(simd, &block.0[half]).mul_add(x, product);
            }
            for &coefficient in coefficients.iter().rev() {
                value = value.mul_add(product, coefficient);
            }
            value.store_slice(&mut values[half * LANES..][..LANES]);
            product.store_slice(&mut products[half * LANES..][..LANES]);
        }
    })
}

pub fn add_query_gradient(coefficients: &[f64], row: Row, gradient: &mut [f64]) {
    let pulls: Vec<f64> = row.weights.iter().zip(row.slopes).map(|(w, &s)| w * at(coefficients, s).1).collect();
    dispatch!(Level::new(), simd => for (feature, slope) in gradient.iter_mut().enumerate() {
        let mut total = f64x8::splat(simd, 0.0);
        for (blocks, pulls) in row.points.rows().zip(pulls.as_chunks::<BLOCK>().0) {
            for (half, pulls) in blocks[feature].0.iter().zip(pulls.as_chunks::<LANES>().0) {
                total = f64x8::load_array_ref(simd, half).mul_add(f64x8::from_slice(simd, pulls), total);
            }
        }
        *slope += total.reduce_sum();
    })
}

/// By the coefficients' logarithms.
pub fn add_knob_gradient(coefficients: &[f64], row: Row, gradient: &mut [f64]) {
    let mut terms = row.weights.to_vec();
    for (coefficient, slope) in coefficients.iter().zip(gradient) {
        *slope += coefficient * faer::ColRef::from_slice(&terms).sum();
        terms.iter_mut().zip(row.slopes).for_each(|(term, s)| *term *= s);
    }
}
