package dev.millrace.compiler.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.verify.HloVerifier;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** JAX's own exports are run by the Python client's tests. */
class ShardUnrollingTest {
  private static final String SHARDY =
      """
      HloModule m, frontend_attributes={xla.sdy.meshes={mesh = #sdy.mesh<["x"=2, "y"=2]>}}
      sum { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT r = s32[] add(a, b) }
      ENTRY main {
        whole = s32[8] iota(), iota_dimension=0
        p = s32[2] custom-call(whole), custom_call_target="xla.sdy.GlobalToLocalShape", frontend_attributes={xla.sdy.in_shardings="#sdy.sharding_per_value<[<@mesh, [{\\"y\\", \\"x\\"}]>]>",xla.sdy.manual_axes="#sdy<manual_axes{\\"x\\", \\"y\\"}>"}
        %s
        ROOT all = s32[8] custom-call(r), custom_call_target="xla.sdy.LocalToGlobalShape", frontend_attributes={xla.sdy.manual_axes="#sdy<manual_axes{\\"x\\", \\"y\\"}>",xla.sdy.out_shardings="#sdy.sharding_per_value<[<@mesh, [{\\"x\\", \\"y\\"}]>]>"}
      }
      """;

  /** The devices hold {0, 1}, {4, 5}, {2, 3} and {6, 7}. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          copy(p)                                                             | 0 1 4 5 2 3 6 7
          all-reduce(p), channel_id=1, replica_groups={{0,2},{1,3}}, use_global_device_ids=true, to_apply=sum | 2 4 10 12 2 4 10 12
          all-to-all(p), channel_id=1, replica_groups={{0,1},{2,3}}, dimensions={0} | 0 4 1 5 2 6 3 7
          collective-permute(p), channel_id=1, source_target_pairs={{3,0},{1,2}} | 6 7 0 0 4 5 0 0
          """)
  void collectivesActOnTheCopies(String instruction, String expected) {
    assertThat(run(SHARDY.formatted("r = s32[2] " + instruction))).isEqualTo(expected);
  }

  /** In each pair, the first sends one element to the other's second place, and gets both back. */
  @Test
  void aRaggedExchangeWritesOnlyWhatArrives() {
    String exchange =
        """
        kept = s32[2] constant({-1, -1})
        id = u32[] partition-id()
        odd = u32[] and(id, u32[] constant(1))
        evenSizes = s64[2] constant({0, 1})
        oddSizes = s64[2] constant({2, 0})
        isOdd = pred[2] broadcast(pred[] convert(odd)), dimensions={}
        sizes = s64[2] select(isOdd, oddSizes, evenSizes)
        from = s64[2] constant({0, 0})
        to = s64[2] constant({0, 1})
        r = s32[2] ragged-all-to-all(p, kept, from, sizes, to, sizes), channel_id=1, replica_groups={{0,1},{2,3}}""";
    assertThat(run(SHARDY.formatted(exchange))).isEqualTo("4 5 -1 0 6 7 -1 2");
  }

  @Test
  void gspmdsTilesMayBeTransposedOrListed() {
    String text =
        """
        whole = s32[4] iota(), iota_dimension=0
        s = s32[4] custom-call(whole), custom_call_target="Sharding", sharding={devices=[2,2]<=[2,2]T(1,0) last_tile_dim_replicate}
        p = s32[2] custom-call(s), custom_call_target="SPMDFullToShardShape", sharding={manual}
        all = s32[8] custom-call(p), custom_call_target="SPMDShardToFullShape", sharding={devices=[4]3,2,0,1}
        """;
    assertThat(run(text)).isEqualTo("2 3 0 1 0 1 2 3");
    assertThat(run(HloPrinter.print(HloParser.parse(text)))).isEqualTo("2 3 0 1 0 1 2 3");
  }

  @Test
  void anExchangeAmongTooManyIsRefusedBeforeItIsBuilt() {
    String text =
        """
        whole = s32[4096] parameter(0)
        s = s32[4096] custom-call(whole), custom_call_target="Sharding", sharding={replicated}
        p = s32[4096] custom-call(s), custom_call_target="SPMDFullToShardShape", sharding={manual}
        r = s32[4096] all-to-all(p), channel_id=1, replica_groups=[1,4096]<=[4096], dimensions={0}
        """;
    assertThatThrownBy(() -> run(text)).hasMessageContaining("repeated for 4096 devices");
  }

  @Test
  void theMeshSurvivesPrinting() {
    String printed = HloPrinter.print(HloParser.parse(SHARDY.formatted("r = s32[2] negate(p)")));
    assertThat(run(printed)).isEqualTo("0 -1 -4 -5 -2 -3 -6 -7");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          "y"=2      | "y"=4                    | its shardings are missing, or do not fit
          {mesh =    | {other =                 | a mesh that the module does not have
          copy(p)    | collective-permute(p), channel_id=1, source_target_pairs={{0,7}} | not one of the module's 8 devices
          ROOT all = | ROOT q = s32[2] copy(r) all = | it differs between devices
          """)
  void whatCannotBeUnrolledIsRefused(String from, String to, String message) {
    String text = SHARDY.formatted("r = s32[2] copy(p)").replace(from, to);
    assertThatThrownBy(() -> run(text))
        .isInstanceOf(HloException.class)
        .hasMessageContaining(message);
  }

  private static String run(String text) {
    HloModule module = HloParser.parse(text);
    HloVerifier.verify(module);
    HloModule optimized = Rewrites.of(ShardUnrolling.apply(module), true).output();
    long[] values = Rewrites.evaluate(optimized, List.of()).asArray().toLongs();
    return Arrays.stream(values).mapToObj(Long::toString).collect(Collectors.joining(" "));
  }
}
