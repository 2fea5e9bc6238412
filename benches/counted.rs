//! Runs the kernels that are named on the command line, once each, for
//! `scripts/instruction-counts`.

mod support;

/// Callgrind counts inside this function alone.
#[inline(never)]
fn counted_kernel(kernel: &support::Kernel) {
    kernel();
    std::hint::black_box(());
}

fn main() {
    for (_, kernel) in support::kernels()
        .iter()
        .filter(|(name, _)| std::env::args().any(|wanted| wanted == *name))
    {
        // The first run pays for what is set up once.
        kernel();
        counted_kernel(kernel);
    }
}
