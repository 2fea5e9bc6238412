//! Under `--budget`, neither the number of cores nor the machine's load shows in a result.

use crate::support::{run, takes_every_fixture};

#[test]
fn gate_6_one_job_and_two_give_the_same_bytes() {
    let parts = if takes_every_fixture() { 3 } else { 9 };
    // The small budget leaves some pairs undecided, which must repeat too.
    for (part, flags, some_verdict) in [
        (0, "--budget 2000000 --counterexamples 2", "\"proved\""),
        (1, "--budget 15000", "\"unknown\""),
        (2, "--budget 300000 --rungs model,smt", "\"refuted\""),
    ] {
        let files = format!(
            "$(ls fixtures/*/*.ll benches/pairs/*.ll | grep -v -e ^fixtures/modules/ -e ^fixtures/miscompiled/ | awk 'NR % {parts} == {part}')"
        );
        let [one, two] = [1, 2].map(|jobs| {
            run(&format!("rungs check --format json {flags} --jobs {jobs} {files} | sed -E 's/\"millis\":[0-9]+//'"))
                .out
        });
        assert!(one.contains(some_verdict), "{flags}");
        assert_eq!(one.lines().count(), two.lines().count());
        one.lines()
            .zip(two.lines())
            .for_each(|(one, two)| assert_eq!(one, two, "{flags}"));
    }
    let [one, two] = [1, 2].map(|jobs| {
        run(&format!(
            "rungs fuzz --rungs model,smt --count 300 --budget 200000 --pin pins --jobs {jobs}"
        ))
        .out
    });
    assert!(one.contains("300 pairs") && one == two, "{one}{two}");
}
