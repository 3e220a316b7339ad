package dev.millrace.engine;

import static dev.millrace.engine.Programs.f32s;
import static dev.millrace.engine.Programs.module;
import static dev.millrace.engine.Programs.s32;
import static dev.millrace.engine.Programs.s32s;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.status.Progress;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.List;
import org.junit.jupiter.api.Test;

class ReplicasTest extends EngineFixture {
  /** Each replica takes the branch that its argument names. */
  private static final String BRANCHES =
      """
      HloModule branches
      sum {
        a = s32[] parameter(0)
        b = s32[] parameter(1)
        ROOT c = s32[] add(a, b)
      }
      left {
        x = s32[] parameter(0)
        ROOT west = s32[] all-reduce(x), replica_groups={}, to_apply=sum
      }
      right {
        x = s32[] parameter(0)
        ROOT east = s32[] all-reduce(x), replica_groups={}, to_apply=sum
      }
      neither {
        ROOT x = s32[] parameter(0)
      }
      left_by_a_call {
        x = s32[] parameter(0)
        ROOT y = s32[] call(x), to_apply=left
      }
      ENTRY main {
        x = s32[] parameter(0)
        ROOT y = s32[] conditional(x, x, x, x, x),
          branch_computations={left, right, neither, left_by_a_call}
      }
      """;

  private List<Literal> onFour(String platform, String instructions) {
    return invoke(platform, module("s32", "x = s32[2] parameter(0)\n" + instructions))
        .replicaArguments(oneEach(s32s(1, 2), s32s(10, 20), s32s(100, 200), s32s(1000, 2000)))
        .repeat(3)
        .run()
        .literals();
  }

  @OnEachPlatform
  void allReduce(String platform) {
    Literal three = TupleLiteral.of(s32s(1011, 2022), s32s(-1011, -2022));
    assertThat(
            onFour(
                platform,
                """
                n = s32[2] negate(x)
                ROOT y = (s32[2], s32[2]) all-reduce(x, n), replica_groups={{3,0,1},{2}}, to_apply=sum
                """))
        .containsExactly(three, three, TupleLiteral.of(s32s(100, 200), s32s(-100, -200)), three);
  }

  @OnEachPlatform
  void allGather(String platform) {
    assertThat(
            onFour(
                platform,
                "ROOT y = s32[4] all-gather(x), replica_groups={{2,0},{1,3}}, dimensions={0}"))
        .containsExactly(
            s32s(100, 200, 1, 2),
            s32s(10, 20, 1000, 2000),
            s32s(100, 200, 1, 2),
            s32s(10, 20, 1000, 2000));
  }

  @OnEachPlatform
  void reduceScatter(String platform) {
    assertThat(
            onFour(
                platform,
                "ROOT y = s32[1] reduce-scatter(x), replica_groups=[2,2]<=[4], dimensions={0}, to_apply=sum"))
        .containsExactly(s32s(11), s32s(22), s32s(1100), s32s(2200));
  }

  @OnEachPlatform
  void allToAll(String platform) {
    assertThat(
            onFour(
                platform,
                "ROOT y = s32[2] all-to-all(x), replica_groups={{0,1},{3,2}}, dimensions={0}"))
        .containsExactly(s32s(1, 10), s32s(2, 20), s32s(2000, 200), s32s(1000, 100));
    assertThat(
            onFour(
                    platform,
                    """
                    n = s32[2] negate(x)
                    ROOT y = (s32[2], s32[2]) all-to-all(x, n), replica_groups={{0,1},{2,3}}
                    """)
                .get(1))
        .isEqualTo(TupleLiteral.of(s32s(-1, -2), s32s(-10, -20)));
  }

  @OnEachPlatform
  void permuteAndBroadcastGiveZerosToThoseLeftOut(String platform) {
    assertThat(
            onFour(
                platform,
                "ROOT y = s32[2] collective-permute(x), source_target_pairs={{0,1},{1,0},{2,3}}"))
        .containsExactly(s32s(10, 20), s32s(1, 2), s32s(0, 0), s32s(100, 200));
    assertThat(
            onFour(platform, "ROOT y = s32[2] collective-broadcast(x), replica_groups={{2,0,1}}"))
        .containsExactly(s32s(100, 200), s32s(100, 200), s32s(100, 200), s32s(0, 0));
  }

  @OnEachPlatform
  void replicasAndPartitionsFormAGrid(String platform) {
    String hlo =
        module(
                "u32",
                """
                r = u32[] replica-id()
                p = u32[] partition-id()
                other = u32[] collective-permute(p), channel_id=1, source_target_pairs={{0,1},{1,0}}
                total = u32[] all-reduce(r), replica_groups={}, to_apply=sum
                ROOT y = (u32[], u32[], u32[], u32[]) tuple(r, p, other, total)
                """)
            .replace("HloModule test", "HloModule test, replica_count=3, num_partitions=2");
    List<Literal> results = invoke(platform, hlo).run().literals();

    assertThat(results).hasSize(6);
    assertThat(results.get(5).leaves())
        .map(leaf -> leaf.getLong(0))
        .containsExactly(2L, 1L, 0L, 3L);
    assertRefused(
        invoke(platform, hlo).replicas(3)::run, Fault.INVALID_ARGUMENT, "num_partitions=2");
  }

  @OnEachPlatform
  void aReductionFoldsInTheOrderOfItsGroup(String platform) {
    String hlo =
        module(
            "f32",
            "x = f32[1] parameter(0)\nROOT y = f32[1] all-reduce(x), replica_groups={}, to_apply=sum");
    Invocation call =
        invoke(platform, hlo).replicaArguments(oneEach(f32s(1e8), f32s(1), f32s(-1e8), f32s(1)));
    for (int i = 0; i < 20; i++) {
      assertThat(call.profile(i % 2 == 0).run().literals()).containsOnly(f32s(1));
    }
  }

  @OnEachPlatform
  void shapesAndGroupsMustFitTheNumberOfReplicas(String platform) {
    assertRefused(
        () -> onFour(platform, "ROOT y = s32[4] all-gather(x), replica_groups={}, dimensions={0}"),
        Fault.INVALID_ARGUMENT,
        "group of 4");
    assertRefused(
        () -> onFour(platform, "ROOT y = s32[2] all-to-all(x), replica_groups={}, dimensions={0}"),
        Fault.INVALID_ARGUMENT,
        "group of 4");
    assertRefused(
        () ->
            onFour(platform, "ROOT y = s32[2] collective-permute(x), source_target_pairs={{0,4}}"),
        Fault.INVALID_ARGUMENT,
        "replica 4");
  }

  @OnEachPlatform
  void replicasInDifferentCollectivesAreToldSo(String platform) {
    Invocation call = invoke(platform, BRANCHES).replicaArguments(oneEach(s32(0), s32(1), s32(0)));
    assertRefused(call::run, Fault.DEADLOCK, "'west'", "'east'");
  }

  @OnEachPlatform
  void aReplicaThatEndsWithoutComingIsNamed(String platform) {
    Invocation call = invoke(platform, BRANCHES).replicaArguments(oneEach(s32(0), s32(2)));
    assertRefused(call::run, Fault.DEADLOCK, "'west'", "replica 1, which has ended");
  }

  @OnEachPlatform
  void copiesOfOneCollectiveMeet(String platform) {
    Invocation call = invoke(platform, BRANCHES).replicaArguments(oneEach(s32(0), s32(3)));
    assertThat(call.run().literals()).containsOnly(s32(3));
  }

  @Test
  void aFailedReplicaReleasesThoseThatWaitForIt() {
    Job job =
        invoke("cpu", Programs.summing("s32[]"))
            .arguments(s32(1))
            .devices(List.of("cpu:5", "cpu:2", "cpu:7"))
            .submit();
    feed(job, 0, 0, LONG, s32(1));
    feed(job, 2, 0, LONG, s32(1));
    awaitWaitingOn(job, 0, "all-reduce 'out'");
    awaitWaitingOn(job, 2, "all-reduce 'out'");
    awaitWaitingOn(job, 1, "infeed 'fed'");

    job.closeInfeed();

    assertRefused(job::join, Fault.INFEED_EXHAUSTED, "replica 1 on cpu:2");
    assertThat(job.status().replicas())
        .map(Progress::device)
        .containsExactly("cpu:5", "cpu:2", "cpu:7");
  }

  @Test
  void aBrokenStreamFailsEveryReplicaWithItsCause() {
    backend.beforeKernel =
        device -> {
          if (device.equals("cpu:2")) {
            throw ObservedBackend.fault();
          }
        };
    assertRefused(
        () ->
            onFour(
                "cpu",
                "n = s32[2] negate(x)\nROOT y = s32[2] all-reduce(n), replica_groups={}, to_apply=sum"),
        Fault.DEVICE_FAILED,
        "replica 2 on cpu:2",
        "injected");
  }

  @OnEachPlatform
  void cancellingReleasesThoseInACollective(String platform) {
    Job job = invoke(platform, Programs.summing("s32[]")).arguments(s32(1)).replicas(2).submit();
    feed(job, 1, 0, LONG, s32(1));
    awaitWaitingOn(job, 1, "all-reduce");

    assertThat(job.cancel().state()).isEqualTo(JobStatus.State.CANCELLED);
    assertThat(drain(job)).containsOnly(List.of());
  }
}
