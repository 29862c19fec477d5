//! `sweepstake predict`, as a user calls it.

use std::process::Command;

/// The exit status, stdout and stderr.
fn predict(table: &str, options: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("h.csv"), table).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_sweepstake"));
    let output = command.current_dir(&folder).args(["predict", "h.csv"]).args(options.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn cell(printed: &str, line: usize, column: usize) -> &str {
    printed.lines().nth(line).unwrap().split(',').nth(column).unwrap()
}

#[test]
fn each_row_is_predicted_from_those_above_it_in_its_group() {
    let table = "job,n,t\na,1,1\na,2,4\na,8,64\na,16,256\nb,4,9\na,4,\na,4,\n";
    let (status, printed, _) = predict(table, "--target t --by job");
    assert_eq!((status, printed.lines().next()), (0, Some("job,n,t,predicted,low,high")));
    assert_eq!((cell(&printed, 1, 3), cell(&printed, 5, 3)), ("", ""));
    let [median, low, high] = [3, 4, 5].map(|column| cell(&printed, 6, column).parse::<f64>().unwrap());
    assert!(low < 16.0 && 16.0 < high && (median - 16.0).abs() < 2.0, "{printed}");
    assert_eq!(printed.lines().nth(6), printed.lines().nth(7));
}

#[test]
fn reservations_start_from_the_request_and_end_at_the_first_that_holds() {
    let table = "asked,gb\n0.25,0.7\n0.25,0.7\n0.25,0.71\n0.25,0.7\n0.25,9\n";
    let (_, printed, _) = predict(table, "--target gb --as memory --request asked");
    assert_eq!(cell(&printed, 1, 2), "0.25;0.5;1");
    let tries: Vec<f64> = cell(&printed, 5, 2).split(';').map(|size| size.parse().unwrap()).collect();
    let [first, .., failed, held] = tries[..] else { panic!("{tries:?}") };
    assert!((0.7..1.0).contains(&first) && failed < 9.0 && held >= 9.0, "{tries:?}");
}

#[test]
fn a_bad_table_is_refused_with_its_line_before_anything_is_printed() {
    for (table, problem, place) in [
        ("n,secs\n1,2\n", "there is no column `t`", "h.csv:1"),
        ("n,t\n1,2\n\n2,fast\n", "`fast` in column `t` is not a number", "h.csv:4"),
        ("n,task_t\n1,2\n", "did you mean `task_t`?", "h.csv:1"),
        ("n,t\n1,NaN\n", "is not a number", "h.csv:2"),
        ("n,t\n1,-3\n", "is negative", "h.csv:2"),
        ("low,t\n1,3\n", "already a column `low`", "h.csv:1"),
    ] {
        let (status, printed, said) = predict(table, "--target t");
        assert_eq!((status, printed.as_str()), (2, ""));
        assert!(said.contains(problem) && said.contains(place), "{said}");
    }
}

#[test]
fn formulas_stay_text_unless_asked_for_verbatim() {
    let (_, printed, said) = predict("name,t\n=1+1,2\n", "--target t");
    assert_eq!(cell(&printed, 1, 0), "'=1+1");
    assert!(said.contains("--verbatim"));
    assert_eq!(cell(&predict("name,t\n=1+1,2\n", "--target t --verbatim").1, 1, 0), "=1+1");
}

#[test]
fn a_parameter_that_is_probably_a_spoiled_number_is_named() {
    for table in ["n,T\n1,1\n#DIV/0!,2\n3,3\n4,4\n", "n;t\nauto;1\n0,5;2\n"] {
        let (status, _, said) = predict(table, "--target t");
        assert!(status == 0 && said.starts_with("warning: line 3: "), "{said}");
    }
    assert_eq!(predict("n,t\nauto,1\n2,2\n", "--target t").2, "");
}

const WAIT: &str = "--target wait --as wait --submitted at --seconds run";

/// A log in which wide jobs wait for an hour and narrow ones hardly at all, and then one of each to predict.
fn queue_log(header: &str) -> String {
    let row = |job: usize| {
        let (cores, wait) = if job.count_ones().is_multiple_of(2) { (64, "3600") } else { (1, "2") };
        format!("{},{},60,{cores}\n", job * 5000, if job < 300 { wait } else { "" })
    };
    format!("{header}\n{}", (0..302).map(row).collect::<String>())
}

#[test]
fn waits_are_predicted_by_the_size_of_the_request() {
    let (status, printed, said) = predict(&queue_log("at,wait,run,NCPUS"), WAIT);
    assert_eq!((status, printed.lines().next(), &*said), (0, Some("at,wait,run,NCPUS,predicted,bound"), ""));
    let [wide, narrow] = [301, 302].map(|line| [4, 5].map(|column| cell(&printed, line, column).parse().unwrap()));
    assert!((3000.0..4200.0).contains(&wide[0]) && wide[1] >= 3600.0 && narrow[0] < 30.0, "{wide:?}, {narrow:?}");
    let (_, named, _) = predict(&queue_log("at,wait,run,w"), &format!("{WAIT} --cores w"));
    assert!(named.lines().skip(1).eq(printed.lines().skip(1)));
}

#[test]
fn a_wait_is_not_known_before_its_job_starts_nor_a_run_time_before_it_ends() {
    let last = |wait: u32, run: u32| {
        let (_, printed, _) = predict(&format!("at,wait,run\n0,{wait},{run}\n1000,,\n"), WAIT);
        printed.lines().last().unwrap().to_owned()
    };
    assert_eq!(last(1001, 5), last(90_000, 7));
    assert_eq!(last(500, 501), last(500, 90_000));
    assert_ne!(last(500, 501), last(900, 501));
}

#[test]
fn a_log_may_have_dates_clock_times_unknowns_and_rows_out_of_order() {
    let (_, plain, _) = predict("at,wait,run\n0,90,60\n600,30,60\n3600,,\n", WAIT);
    let dated = "at,wait,run\n1970-01-01T00:10:00Z,00:30,60\n1970-01-01 01:00:00+01:00,00:01:30,60\n3600,Unknown,-1\n";
    let (_, printed, said) = predict(dated, WAIT);
    assert_eq!([2, 1, 3].map(|line| cell(&printed, line, 4)), [1, 2, 3].map(|line| cell(&plain, line, 4)));
    assert!(said.contains("not in the order of submission"), "{said}");
    let (status, _, said) = predict("at,wait,run\n03/01/2024,1,1\n", WAIT);
    assert!(status == 2 && said.contains("is not a time") && said.contains("h.csv:2"), "{said}");
}
