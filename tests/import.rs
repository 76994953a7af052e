//! Files of results: exports, Optuna's table, spreadsheets and the lab bench.

use serde_json::{Value, json};

use crate::lab::{Lab, json_lines};

const PARAMS: &str = "rate = { type = 'float', low = 0, high = 2 }
    batch_size = { type = 'int', low = 1, high = 5000 }
    kind = { type = 'choice', values = ['Adam', '=sgd', '1', 1, true] }
    momentum = { type = 'float', low = 0, high = 1, when = { kind = '=sgd' } }";

fn study() -> Lab {
    let lab = Lab::new("budget = 24", PARAMS);
    lab.run("create s.toml", 0);
    lab
}

fn results(lab: &Lab) -> Vec<Value> {
    lab.trials().iter().map(|trial| json!([trial["state"], trial["params"], trial["metrics"]["loss"]])).collect()
}

#[test]
fn a_sheet_reads_the_same_however_it_was_saved_and_never_doubles() {
    let repeated = json!(["completed", { "rate": 1.125, "batch_size": 2048, "kind": "Adam" }, 0.5]);
    let expected = [
        repeated.clone(),
        repeated,
        json!(["completed", { "rate": 0.25, "batch_size": 8, "kind": "=sgd", "momentum": 0.9 }, -1234.5]),
        json!(["failed", { "rate": 2.0, "batch_size": 1, "kind": true }, null]),
    ];
    for sheet in [
        "rate,batch_size,kind,momentum,loss\n1.125,2048,Adam,,0.5\n1.125,2048,Adam,,0.5\n0.25,8,'=sgd,0.9,-1234.5\n2,1,true,,nan\n",
        "\u{feff}Runs, March;;;;;\r\n;;;;;\r\nLOSS (nats);Rate;Batch size;Kind;Momentum;Notes\r\n0,5;1,125;2.048;adam;0,9;\"a; b\"\r\n\r\n\
         0,5;1,125;2 048;ADAM;;\r\n−1.234,5;2,5E-01;8;=sgd;0,9;\r\nfailed;2;1;TRUE;;\r\n;1;1;adam;;to do\r\n",
        "sep=\t\rid\trate\tbatch_size\tkind\tmomentum\tloss\r1\t1.125\t2,048\t Adam \t\t.5\r2\t1.125\t2048\tAdam\t\t0.50\r\
         3\t.25\t8.0\t=sgd\t0.9\t-1,234.5\r4\t2\t1\tTrue\t\tNaN",
        ",number,value,datetime_start,duration,params_batch_size,params_kind,params_momentum,params_rate,state\n\
         0,0,0.5,2026-01-02 10:00:00.1,0 days 00:00:01.5,2048,Adam,,1.125,COMPLETE\n1,1,0.5,,,2048,Adam,,1.125,COMPLETE\n\
         2,2,-1234.5,,,8,=sgd,0.9,0.25,COMPLETE\n3,3,,,,1,True,,2.0,FAIL\n4,4,-9999,,,1,Adam,,1,PRUNED\n5,5,,,,1,Adam,,0,RUNNING\n",
    ] {
        let lab = study();
        lab.write("sheet.csv", sheet);
        lab.run("import s sheet.csv", 0).says("4 added");
        lab.run("import s sheet.csv", 0).says("4 known already");
        assert_eq!(results(&lab), expected, "{sheet}");
    }
}

#[test]
fn a_bad_row_is_named_by_its_line_and_nothing_is_taken() {
    let lab = study();
    for (rows, cause) in [
        ("\n\nfast,8,Adam,0.5", "line 6: rate = `fast` is not a plain number"),
        (
            "1,,Adam,0.5\n1,8,Adam,1\n1,8,Adam,x",
            "2 rows cannot be read, so none was taken:\n  line 4: parameter `batch_size`",
        ),
        ("1,,Adam,0.5\n1,8,Adam,1\n1,8,Adam,x", "has no value\n  line 6: loss = `x`"),
        ("1,8,Adam,0.\u{200b}5", "invisible character after `0.`: U+200B"),
        ("1,8,=sgd,0.5", "line 4: parameter `momentum` has no value"),
        ("1,8,Adam,85%", "line 4: loss = `85%` is not a plain number"),
        ("1,8,Adam,0,5", "line 4: it has more cells"),
        ("1,8,Adam,\"1,234\"\n1,8,Adam,\"0,5\"", "line 4: loss = `1,234` may be 1.234 or 1234"),
        ("1,8,\"Adam,0.5\n1,9,Adam,0.5", "line 4: a quote is not closed"),
    ] {
        lab.write("bad.csv", &format!("A title\nrate,batch_size,kind,loss\n0.5,1,Adam,0.5\n{rows}\n"));
        lab.run("import s bad.csv", 2).says(cause);
    }
    lab.write("bad.csv", "rate,batch_size,kind,los\n0.5,1,Adam,0.5\n");
    lab.run("import s bad.csv", 2).says("there is no column `loss`; is `los` a typo?");
    assert!(lab.trials().is_empty());
}

#[test]
fn both_exports_come_back_exactly() {
    let source = study();
    source.run("run s.toml -- sh -c '[ {trial_id} != 7 ] && echo loss={rate} other=3'", 0);
    for format in ["csv", "jsonl"] {
        let (lab, export) = (study(), source.run(&format!("export s --format {format}"), 0).stdout);
        for lab in [&lab, &source] {
            lab.write("export", &export);
            lab.run("import s export", 0);
        }
        assert_eq!((results(&lab), source.trials().len()), (results(&source), 24));
        assert_eq!(lab.trials()[0]["metrics"]["other"], 3.0);
    }
}

#[test]
fn a_lab_hands_its_batch_back_by_id_over_a_week() {
    let lab = Lab::new("", "heat = { type = 'float', low = 20, high = 90 }");
    lab.run("create s.toml", 0);
    let batch = lab.run("ask s -n 24 --format csv", 0).stdout;
    assert!(batch.starts_with("id,heat,loss\n1,55.0,\n") && batch.lines().count() == 25);
    // The spreadsheet sorts the rows, and saves two decimals with commas.
    let fill = |result: &dyn Fn(usize) -> &'static str| {
        let row = |(id, line): (usize, &str)| {
            format!("{id};{:.2};{}\n", line.split(',').nth(1).unwrap().parse::<f64>().unwrap(), result(id))
        };
        let rows: Vec<String> = batch.lines().enumerate().skip(1).map(row).collect();
        lab.write(
            "batch.csv",
            &format!("ID;Heat;Loss\n{}", rows.into_iter().rev().collect::<String>().replace('.', ",")),
        );
    };
    fill(&|id| {
        if id == 3 {
            "0.01"
        } else if id <= 10 {
            "0.5"
        } else {
            ""
        }
    });
    lab.run("tell s batch.csv", 0).says("10 taken as results of running trials, 14 left");
    assert_eq!(lab.states()[9..11], ["completed", "running"]);

    fill(&|id| {
        if id == 3 {
            "1.01"
        } else if id == 24 {
            "failed"
        } else {
            "0.5"
        }
    });
    lab.run("import s batch.csv", 2).says("line 23: trial 3 already has another result");
    assert_eq!(lab.states()[10], "running");
    lab.run("import s batch.csv --correct", 0).says("14 taken as results of running trials, 1 corrected, 9 known");
    assert_eq!((lab.trials().len(), &json_lines(&lab.run("best s --json", 0).stdout)[0]["id"]), (24, &json!(1)));

    lab.run("tell s 24 0.25 --correct", 0);
    assert!(lab.run("best s", 0).stdout.starts_with("best trial 24"));
    assert_eq!(lab.trials()[2]["attempts"][0]["outcome"]["metrics"]["loss"], 0.01);
    lab.write("batch.csv", "id,heat,loss\n1,60,0.5\n");
    lab.run("tell s batch.csv", 2).says("trial 1 was handed out with heat = 55.0, not 60");
}

#[test]
fn nothing_that_matters_is_dropped_unsaid() {
    let params = "x = { type = 'float', low = 0, high = 9 }\nscale = { type = 'choice', values = ['log', 'none'] }";
    let lab = Lab::new("constraints = ['cost <= 10']", params);
    lab.run("create s.toml", 0);
    lab.write("a.csv", "x,scale,loss,loss (sd),cost\n1,log,5,0.1,30\n");
    lab.write("b.csv", "x,scale,loss,cost,state\n1,log,5,3,\n2,,,,FAIL\n");
    lab.write("c.csv", "value,params_x,params_scale,params_depth,user_attrs_cost\n1,1,log,7,1\n");
    lab.run("import s a.csv", 0);
    lab.run("import s b.csv", 2).says("line 2: trial 1 was imported with another result: cost 30 -> 3; --correct");
    lab.run("import s b.csv --repeat", 0).says("where both now count: 1");
    lab.run("import s c.csv", 2).says("nothing for the column `params_depth`");
    assert!(lab.trials().len() == 2 && lab.run("best s", 0).stdout.starts_with("best trial 2"));
    lab.write_study("", "x = { type = 'float', low = 0, high = 9 }");
    lab.run("update s.toml", 0);
    assert!(
        lab.run("export s --format csv", 0)
            .stdout
            .ends_with("reason,params.scale,duration,origin\n1,completed,1.0,5.0,30.0,0.1,,log,,added\n2,completed,1.0,5.0,3.0,,,log,,added\n")
    );
}

#[test]
fn a_numbered_sheet_may_come_again_longer_and_rounded() {
    let lab = Lab::new("", crate::lab::ONE_FLOAT);
    lab.run("create s.toml", 0);
    let sheet = |rows: u32, digits: usize| {
        let row = |i: u32| format!("{i},{:.digits$e},{:.digits$e}\n", f64::from(i).sqrt() / 30.0, -f64::from(i).cbrt());
        lab.write("sheet.csv", &format!("id,x,loss\n{}", String::from_iter((1..=rows).map(row))));
        lab.run("import s sheet.csv", 0)
    };
    sheet(300, 16);
    sheet(302, 5).says("2 added as earlier results, 300 known");
}

#[test]
fn an_export_comes_back_whatever_its_metrics_are_called() {
    let [source, lab] = [(); 2].map(|()| Lab::new("", crate::lab::ONE_FLOAT));
    for line in ["create s.toml", "ask s -n 3", "tell s 1 loss=1 status=0 trial=7 params_m=3", "tell s 2 --fail oom"] {
        source.run(line, 0);
    }
    source.run("tell s 3 loss=9 --step 1", 0);
    source.run("stop s 3", 0);
    lab.write("all.csv", &source.run("export s --format csv", 0).stdout);
    lab.run("create s.toml", 0);
    lab.run("import s all.csv", 0);
    let kept = |lab: &Lab| {
        Vec::from_iter(lab.trials().into_iter().map(|it| ["state", "metrics", "reason"].map(|key| it[key].clone())))
    };
    assert_eq!(kept(&lab), kept(&source)[..2]);
}

#[test]
fn a_mended_sheet_says_what_it_changes_and_what_it_leaves_out() {
    let lab = Lab::new("", crate::lab::ONE_FLOAT);
    lab.run("create s.toml", 0);
    lab.write("old.csv", "x;loss;purity\n0,1;63;9o\n0,2;5;98\n0,2;6;97\n");
    lab.run("import s old.csv", 0).says("column `purity` has text, first on line 2");
    lab.write("old.csv", "x;loss\n0,2;7\n0,1;36\n0,2;5\n");
    let mended = lab.run("import s old.csv --correct", 0);
    mended.says("trial 3: loss 6 -> 7");
    mended.says("trial 1: loss 63 -> 36");
    assert_eq!(lab.trials().len(), 3);
}

#[test]
fn missing_results_are_left_and_rows_outside_the_space_are_kept_and_both_are_counted() {
    let lab = study();
    let rows =
        "1,8,Adam,NA,NA\n1,9,Adam,,#N/A\n3,8,Adam,NA,0.25\n1,8,rmsprop,,0.5\n1,8,lion,,0.5\n1,7,Adam\u{200b},,0.75";
    lab.write("old.csv", &format!("rate,batch_size,kind,momentum,lo\u{ad}ss\n{rows}\n"));
    let import = lab.run("import s old.csv", 0);
    import.says("4 added as earlier results, 2 left");
    import.says("1 lie outside the space in `rate`, and are kept (first on line 4)");
    import.says("2 lie outside the space in `kind`");
    lab.run("import s old.csv", 0).says("4 known already");
    assert_eq!(results(&lab)[0], json!(["completed", { "rate": 3.0, "batch_size": 8.0, "kind": "Adam" }, 0.25]));
    assert_eq!(
        Vec::from_iter(lab.trials().iter().map(|it| it["params"]["kind"].clone()))[1..],
        ["rmsprop", "lion", "Adam"]
    );
    lab.run("run s.toml -- echo loss={rate}", 0);
}

#[test]
fn rounded_shares_keep_their_sum_and_wrong_ones_are_said_to_break_it() {
    let shares = ["a", "b", "c"].map(|name| format!("{name} = {{ type = 'float', low = 0, high = 100 }}")).join("\n");
    let lab = Lab::new("constraints = ['a + b + c == 100']", &shares);
    lab.run("create s.toml", 0);
    let rows = [
        [33.33, 33.33, 33.33],
        [16.7, 16.7, 66.7],
        [0.0, 6.3, 93.8],
        [50.0, 33.3, 16.6],
        [50.0, 25.0, 24.0],
        [33.33, 33.33, 33.3],
    ];
    let lines = rows.iter().zip(1..).map(|([a, b, c], number)| format!("{a},{b},{c},{}\n", -number));
    lab.write("old.csv", &format!("a,b,c,loss\n{}33.31,33.31,33.31,-9\n", String::from_iter(lines)));
    let import = lab.run("import s old.csv", 0);
    import.says("5 broke a constraint only by rounding");
    import.says("2 break the constraint `a + b + c == 100`, and cannot be best (first on line 6)");
    lab.run("import s old.csv", 0).says("7 known already");
    for (trial, given) in lab.trials().iter().zip(rows) {
        let kept = ["a", "b", "c"].map(|name| trial["params"][name].as_f64().unwrap());
        assert_eq!(trial["feasible"], given[2] != 24.0);
        assert!(
            kept.iter()
                .zip(given)
                .all(|(kept, given)| (kept - given).abs() < 0.0502 && (*kept == 0.0) == (given == 0.0))
        );
    }
    assert!(lab.run("best s", 0).stdout.starts_with("best trial 6"));
}

#[test]
fn runs_that_another_tool_had_not_finished_are_left_out() {
    let lab = Lab::new("", crate::lab::ONE_FLOAT);
    lab.run("create s.toml", 0);
    lab.write("runs.csv", "status,x,loss\nFINISHED,0.1,0.6\nKILLED,0.2,0.05\nRUNNING,0.3,0.02\n");
    lab.run("import s runs.csv", 0).says("1 added");
    assert_eq!(results(&lab), [json!(["completed", { "x": 0.1 }, 0.6])]);
}

#[test]
fn rays_config_and_optunas_constraints_are_read() {
    let ray = ",loss,done,trial_id,hostname,config/x,config/epochs,config/model/depth,logdir\n0,0.5,False,98_0,vm,0.25,3,2,98_0\n";
    let lab =
        Lab::new("", &format!("{}\n'model.depth' = {{ type = 'int', low = 1, high = 3 }}", crate::lab::ONE_FLOAT));
    lab.run("create s.toml", 0);
    lab.write("ray.csv", &format!("{ray}1,0.4,False,98_1,vm,0.5,9,2,98_1\n"));
    lab.run("import s ray.csv", 2).says("the column `config/epochs` varies");
    lab.write("ray.csv", ray);
    lab.run("import s ray.csv", 0);
    assert_eq!(results(&lab), [json!(["completed", { "x": 0.25, "model.depth": 2 }, 0.5])]);

    for (title, broken, kept) in [(":slack", "0.3", "-0.1"), (":0", "0.3", "0"), ("", "\"(0.3,)\"", "[-0.1]")] {
        let sheet =
            format!("number,value,params_x,system_attrs_constraints{title}\n0,1,0.1,{broken}\n1,2,0.2,{kept}\n");
        for (constraints, code, said) in [
            ("'slack <= 0'", 0, "2 added"),
            ("'slack <= 20'", 2, "only for a constraint such as `NAME <= 0`"),
            ("", 0, "rows that broke it in Optuna can be best"),
        ] {
            let lab = Lab::new(&format!("constraints = [{constraints}]"), crate::lab::ONE_FLOAT);
            lab.write("optuna.csv", &sheet);
            lab.run("create s.toml", 0);
            let import = lab.run("import s optuna.csv", code);
            import.says(if code == 2 && title.is_empty() { "there is no column `slack`" } else { said });
            assert!(said != "2 added" || lab.run("best s", 0).stdout.starts_with("best trial 2"));
        }
    }
}
