//! Reading, encoding, solving and enumeration, timed by criterion.

mod support;

fn main() {
    let mut criterion = criterion::Criterion::default().configure_from_args();
    for (name, kernel) in support::kernels() {
        criterion.bench_function(name, |bencher| bencher.iter(&kernel));
    }
    criterion.final_summary();
}
