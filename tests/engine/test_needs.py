"""What an area says that it needs of a cluster takes effect."""

import dataclasses

from gpuconform.config.options import Options
from gpuconform.engine.clusters import make_cluster
from gpuconform.engine.harness import Harness
from gpuconform.engine.needs import ClusterNeeds, combined
from gpuconform.engine.targets import load_target
from gpuconform.engine.worlds import open_world, tear_down
from gpuconform_clusters.kinds import PRIORITY_CLASS


def test_the_target_has_the_last_word_on_a_feature_gate(tmp_path):
    (tmp_path / "t.toml").write_text('name = "x"\ngang.dialect = "volcano"\ncluster.feature-gates.B = false')
    needs = combined([ClusterNeeds(feature_gates={"A": True}), ClusterNeeds(feature_gates={"B": True})])
    cluster = make_cluster(Options(), load_target(str(tmp_path / "t.toml")), needs, workspace=None)
    assert cluster.settings.feature_gates == {"A": True, "B": False}


def test_the_history_and_the_teardown_agree_on_which_objects_are_a_scenarios(cluster, tmp_path):
    target = load_target("kube-scheduler")
    target = dataclasses.replace(target, deployment=target.deployment.model_copy(update={"process": ()}))
    needs = combined([ClusterNeeds(owns=[lambda obj, scenario: obj.get("description") == scenario])])
    with Harness(Options(out=tmp_path), target, cluster, needs) as harness:
        harness.start()
        world, _ = open_world(harness, tmp_path / "history.jsonl", "", "")
        world.stage.record(PRIORITY_CLASS)
        made = {world.stage.name("by-prefix"): "", "by-rule": world.stage.id, "somebody-elses": "another scenario"}
        objects = [
            cluster.api.create(PRIORITY_CLASS.new(name, value=1, description=text)) for name, text in made.items()
        ]
        world.stage.create(PRIORITY_CLASS.new("by-label", value=1))
        world.stage.drain()
        recorded = [each["metadata"]["name"] for each in world.state.all(PRIORITY_CLASS)]
        tear_down(world)
        world.stage.journal.close()
    left = [name for name in (*made, "by-label") if cluster.api.get(PRIORITY_CLASS, name)]
    cluster.api.delete(objects[-1])
    assert (recorded, left) == ([*list(made)[:2], "by-label"], ["somebody-elses"])
