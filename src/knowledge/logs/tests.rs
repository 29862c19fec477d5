//! Sites' logs, as their tools write them.

use super::*;

const PARSABLE: &str = "\
JobID|JobName|Partition|User|ReqCPUS|Timelimit|Submit|Eligible|Start|End|State
11|a|b|short|ann|4|1-02:00:00|2024-03-01T10:00:00|2024-03-01T10:00:00|2024-03-01T10:05:00|2024-03-01T11:00:00|COMPLETED
11.batch|batch|||4||2024-03-01T10:05:00|2024-03-01T10:05:00|2024-03-01T10:05:00|2024-03-01T11:00:00|COMPLETED
12_3|after|long|bob|2K|UNLIMITED|2024-03-01T10:01:00|2024-03-01T11:00:00|2024-03-01T11:00:30|Unknown|RUNNING
13|dropped|short|ann|1|30:00|2024-03-01T11:02:00|2024-03-01T11:02:00|None|2024-03-01T11:04:00|CANCELLED by 7
14|old|short|ann|1|30:00|2024-03-01T11:03:00|2024-03-01T11:03:00|2024-03-01T11:09:00|2024-03-01T11:09:00|CANCELLED by 7
15|waits|short|ann|1|Partition_Limit|2024-03-01T11:05:00|2024-03-01T11:05:00|Unknown|Unknown|PENDING
16|held|short|ann|1|30:00|2024-03-01T11:06:00|Unknown|Unknown|Unknown|PENDING
";

fn jobs(text: &str) -> Result<Vec<Job>, SpecError> {
    let mut logs = read(&Source::inline("log", text), &Pseudonyms::keyed(b""))?.into_logs();
    logs[0].settle();
    Ok(logs.remove(0).jobs)
}

/// With each column this wide, as `sacct` pads and cuts it.
fn aligned(width: impl Fn(usize) -> usize) -> String {
    let cell = |(column, text): (usize, &str)| match width(column) {
        width if text.len() > width => format!("{}+ ", &text[..width - 1]),
        width => format!("{text:>width$} "),
    };
    let mut lines: Vec<String> =
        PARSABLE.replace("a|b", "a b").lines().map(|line| line.split('|').enumerate().map(cell).collect()).collect();
    lines.insert(1, (0..11).map(|column| "-".repeat(width(column)) + " ").collect());
    lines.join("\n")
}

#[test]
fn sacct_gives_each_job_its_request_and_its_wait_once_free_to_start() {
    let jobs = jobs(PARSABLE).unwrap();
    let facts = jobs.iter().map(|j| (&*j.id, &*j.partition, j.cores, j.limit, j.wait(), j.seen - j.submitted));
    let expected = [
        ("11", "short", 4, Some(93_600.0), Some(300.0), 3600.0),
        ("12_3", "long", 2048, None, Some(30.0), 4080.0),
        ("13", "short", 1, Some(1800.0), None, 120.0),
        ("14", "short", 1, Some(1800.0), None, 360.0),
        ("15", "short", 1, None, None, 240.0),
    ];
    assert_eq!(facts.collect::<Vec<_>>(), expected);
    assert!(jobs[0].user == jobs[2].user && jobs[0].user != jobs[1].user);
}

#[test]
fn every_form_of_sacct_gives_the_same_jobs() {
    let plain = PARSABLE.replace("a|b", "a b");
    for text in [
        aligned(|column| if (6..10).contains(&column) { 19 } else { 10 }),
        PARSABLE.replace('\n', "|\n"),
        format!("$ sacct -P -o jobid,submit,start\n\n{PARSABLE}\n{PARSABLE}"),
        plain.replace('|', ";").replace("-01T", "-01 "),
        format!("March\n\n{}", plain.replace('|', ",").replace("Submit", "SUBMIT")),
    ] {
        assert_eq!(jobs(&text).unwrap(), jobs(PARSABLE).unwrap(), "{text}");
    }
}

#[test]
fn a_partition_that_was_cut_short_is_completed_when_its_name_is_known() {
    let job = |id: &str, partition: &str| Job { id: id.into(), partition: partition.into(), ..Job::default() };
    let jobs =
        vec![job("1", "inter+"), job("2", "interactive"), job("3", "gpu-+"), job("4", "gpu-aa"), job("5", "gpu-bb")];
    let mut log = Log { jobs, ..Log::default() };
    log.settle();
    assert_eq!([&*log.jobs[0].partition, &*log.jobs[2].partition], ["interactive", "gpu-+"]);
}

#[test]
fn the_standard_workload_format_is_read_with_its_names_and_unknowns() {
    let text = "; Computer: Big Iron\n; UnixStartTime: 1000\n; Queue: 2 night (after six)\n;\n\
        1 0 30 100 4 -1 -1 8 600 -1 1 3 1 -1 2 1 -1 -1\n\
        1 0 30 50 4 -1 -1 8 600 -1 2 3 1 -1 2 1 -1 -1\n\
        2\t5 20 -1 2 9.5 -1 -1 -1 -1 5 -1 1 -1 -1 7 -1 -1\n\
        3 9 -1 10 1 -1 -1 1 60 -1 1 3 1 -1 2 1 -1 -1\n";
    let reading = read(&Source::inline("log", text), &Pseudonyms::passing()).unwrap();
    assert_eq!((reading.jobs, reading.skipped), (2, 1));
    let log = reading.into_logs().remove(0);
    let facts: Vec<_> = log.jobs.iter().map(|j| (&*j.partition, j.cores, j.limit, j.started, j.seen)).collect();
    assert_eq!(facts, [("night", 8, Some(600.0), Some(1030.0), 1130.0), ("7", 2, None, None, 1025.0)]);
    assert_eq!(log.cluster, "Big Iron");
}

#[test]
fn what_cannot_be_read_safely_is_named() {
    for (text, words) in [
        ("JobID|JobName|Partition|State\n1|a|p|COMPLETED\n".into(), ["without Submit and Start", "--format"]),
        (PARSABLE.replace("2024-03-01T11:02:00", "1 Mar 11:02"), ["log:5", "`1 Mar 11:02` in column submit"]),
        (PARSABLE.replace("|RUNNING", ""), ["log:4", "10 cells"]),
        (PARSABLE.replace("2024-03-01T11:02:00", "45352.46"), ["log:5", "`45352.46` in column submit"]),
        ("JobID|Submit|Start\n1.0|None|None\n".into(), ["no jobs", "only steps"]),
        (aligned(|_| 10), ["log:3", "cut short"]),
        ("; Version: 2\n1 0 30 100\n".into(), ["log:2", "18 fields"]),
        ("dear diary\n".into(), ["is not an export", "sacct"]),
    ] {
        let report = jobs(&text).unwrap_err().to_string();
        assert!(words.iter().all(|word| report.contains(word)), "{report}");
    }
}
