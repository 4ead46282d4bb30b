"""Each alert fires on its own fault and on no other, by Prometheus's own engine."""

import re
import subprocess

import yaml

from tests.harness.paths import ROOT

RULES = ROOT / "docker" / "alerts.yaml"
REQUESTS = "edformer_request_seconds_count"
SOUND = {
    "up": "1x480",
    "edformer_store_up": "1x480",
    "edformer_health": "0x480",
    "edformer_catalogue_version": "0+1x480",
    f"{REQUESTS} 200": "0+1000x480",
    f"{REQUESTS} 422": "0+1x480",
    f"{REQUESTS} 503": "0+1x480",
}
FAULTS = {
    None: {"edformer_health": "1x480"},
    "EdFormerDown": {"up": "0x480"},
    "EdFormerStoreDown": {"edformer_store_up": "0x480", "edformer_health": "3x480"},
    "EdFormerRequestsFail": {f"{REQUESTS} 503": "0+100x480"},
    "EdFormerRequestsAreRefused": {f"{REQUESTS} 422": "0+100x480"},
    "EdFormerModelIsWrong": {"edformer_health": "3x480"},
    "EdFormerModelNeedsCare": {"edformer_health": "2x480"},
    "EdFormerCatalogueLags": {"edformer_catalogue_version": "7x480"},
}


def series(instance, values):
    for key, own in values.items():
        name, _, status = key.partition(" ")
        yield {"series": f'{name}{{job="edformer",instance="{instance}",status="{status}"}}', "values": own}


def test_each_alert_fires_for_its_fault_alone(tool, tmp_path):
    def case(alert, fault):
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [*series("a", SOUND), *series("b", SOUND | fault)],
            "promql_expr_test": [{"expr": query, "eval_time": "7h", "exp_samples": firing}],
        }

    tests = {"rule_files": [str(RULES)], "tests": [case(*one) for one in FAULTS.items()]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    subprocess.run([tool("promtool"), "test", "rules", tmp_path / "tests.yaml"], check=True)
    assert {
        rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    } == FAULTS.keys() - {None}


def test_the_service_has_every_metric_that_the_rules_read(serve):
    http = serve()
    http.get("/users")
    shown = set(re.findall(r"^edformer_\w+", http.get("/metrics").text, re.M))
    assert set(re.findall(r"edformer_\w+", RULES.read_text())) <= shown
