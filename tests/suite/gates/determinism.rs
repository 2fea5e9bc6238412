//! Under `--budget`, neither the number of cores nor the machine's load shows in a result.

use crate::support::run;

#[test]
fn gate_6_one_job_and_two_give_the_same_bytes() {
    // The small budget leaves some pairs undecided, which must repeat too.
    for (flags, some_verdict) in [
        ("--budget 2000000 --counterexamples 2", "\"proved\""),
        ("--budget 15000", "\"unknown\""),
        ("--budget 300000 --rungs model,smt", "\"refuted\""),
    ] {
        let [one, two] = [1, 2].map(|jobs| run(&format!("rungs check --format json {flags} --jobs {jobs} fixtures benches/pairs | sed -E 's/\"millis\":[0-9]+//'")).out);
        assert!(one.contains(some_verdict), "{flags}");
        assert_eq!(one.lines().count(), two.lines().count());
        one.lines().zip(two.lines()).for_each(|(one, two)| assert_eq!(one, two, "{flags}"));
    }
    let [one, two] = [1, 2].map(|jobs| {
        run(&format!("rungs fuzz --rungs model,smt --count 300 --budget 200000 --pin pins --jobs {jobs}")).out
    });
    assert!(one.contains("300 pairs") && one == two, "{one}{two}");
}
