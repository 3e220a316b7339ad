package dev.millrace.compiler.pass.normalize;

import static dev.millrace.compiler.pass.Rewrites.normalizing;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NormalizationTest {
  @Test
  void bitcastReadsStorageOrder() {
    normalizing("x = f32[2,3]{0,1} parameter(0)  ROOT y = f32[6]{0} bitcast(x)")
        .gives(
            """
            x = f32[2,3] parameter(0)
            t = f32[3,2] transpose(x), dimensions={1,0}
            ROOT y = f32[6] reshape(t)
            """);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"f32[4,3,2]{1,0,2}", "s32[6,4]{0,1}", "u8[8,12]{0,1}", "u64[3,4]{0,1}", "c128[6]"})
  void bitcastOfABitcastKeepsTheLayoutBetweenThem(String between) {
    normalizing(
            "x = s32[2,3,4]{0,2,1} parameter(0)  y = %s bitcast(x)  ROOT z = s32[8,3]{0,1} bitcast(y)"
                .formatted(between))
        .hasNo(Opcode.BITCAST, Opcode.COPY);
  }

  @Test
  void dropsWhatOnlyHandsAValueOn() {
    normalizing(
            """
            x = f32[2,2]{0,1} parameter(0)
            c = f32[2,2]{1,0} copy(x)
            s = (f32[2,2], f32[2,2], u32[]) copy-start(c)
            d = f32[2,2] copy-done(s)
            t = token[] after-all()
            a = f32[2,2] add-dependency(d, t)
            h = f32[2,2] custom-call(a), custom_call_target="Sharding"
            ROOT b = f32[2,2] opt-barrier(h)
            """)
        .gives("ROOT x = f32[2,2] parameter(0)");
  }

  @Test
  void asynchronousCallRunsAtItsStart() {
    normalizing(
            """
            f { p = f32[2] parameter(0)  ROOT n = f32[2] negate(p) }
            ENTRY main { x = f32[2] parameter(0)
              s = ((f32[2]), f32[2], s32[]) async-start(x), calls=f
              u = ((f32[2]), f32[2], s32[]) async-update(s)
              ROOT d = f32[2] async-done(u) }
            """)
        .gives("x = f32[2] parameter(0)  ROOT n = f32[2] negate(x)");
  }

  @Test
  void collectivesBecomeSynchronousOnTheFirstDimension() {
    normalizing(
            """
            x = f32[2,3] parameter(0)
            s = (f32[2,3], f32[2,6]) all-gather-start(x), replica_groups={{0,1}}, dimensions={1}
            g = f32[2,6] all-gather-done(s)
            ROOT r = f32[2,3] reduce-scatter(g), replica_groups={{0,1}}, dimensions={1}, to_apply=sum
            """)
        .gives(
            """
            x = f32[2,3] parameter(0)
            a = f32[3,2] transpose(x), dimensions={1,0}
            g = f32[6,2] all-gather(a), replica_groups={{0,1}}, dimensions={0}
            b = f32[2,6] transpose(g), dimensions={1,0}
            c = f32[6,2] transpose(b), dimensions={1,0}
            r = f32[3,2] reduce-scatter(c), replica_groups={{0,1}}, dimensions={0}, to_apply=sum
            ROOT d = f32[2,3] transpose(r), dimensions={1,0}
            """);
  }

  @Test
  void broadcastsAreExplicitAndAscending() {
    normalizing(
            """
            x = f32[2,3] parameter(0)  low = f32[] parameter(1)
            b = f32[3,4,2] broadcast(x), dimensions={2,0}
            ROOT c = f32[3,4,2] clamp(low, b, b)
            """)
        .gives(
            """
            x = f32[2,3] parameter(0)  low = f32[] parameter(1)
            t = f32[3,2] transpose(x), dimensions={1,0}
            b = f32[3,4,2] broadcast(t), dimensions={0,2}
            l = f32[3,4,2] broadcast(low), dimensions={}
            ROOT c = f32[3,4,2] clamp(l, b, b)
            """);
  }

  @Test
  void splitsTupleConstants() {
    normalizing("ROOT c = (s32[], (f32[2])) constant((1, ({2, 3})))")
        .gives(
            """
            a = s32[] constant(1)  b = f32[2] constant({2, 3})  t = (f32[2]) tuple(b)
            ROOT c = (s32[], (f32[2])) tuple(a, t)
            """);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "f32[2,4,5] convolution(x, w), window={size=2 rhs_reversal=1}, dim_labels=bf0_oi0->bf0",
        "f32[5,4,2] convolution(x, w), window={size=2 stride=2 pad=1_3}, dim_labels=bf0_oi0->0fb",
        "f32[1,4,5] convolution(x, w), window={size=2}, dim_labels=bf0_oi0->bf0,"
            + " batch_group_count=2"
      })
  void convolutionsAreChannelsLast(String convolution) {
    Attributes.Convolution result =
        normalizing("x = f32[2,3,6] parameter(0)  w = f32[4,3,2] parameter(1)  y = " + convolution)
            .all(Opcode.CONVOLUTION)
            .getFirst()
            .attributes(Attributes.Convolution.class);
    assertThat(result.dimensions().inputFeature()).isEqualTo(2);
    assertThat(result.dimensions().kernelOutputFeature()).isEqualTo(2);
    assertThat(result.dimensions().outputFeature()).isEqualTo(2);
    assertThat(result.batchGroups()).isOne();
    assertThat(result.window().getFirst().reversed()).isFalse();
  }

  @Test
  void nothingComputesOnEmptyArrays() {
    normalizing(
            """
            e = f32[0,3] parameter(0)  x = f32[2,3] parameter(1)  i = f32[] parameter(2)
            n = f32[0,3] negate(e)
            r = f32[3] reduce(n, i), dimensions={0}, to_apply=sum
            c = f32[2,3] concatenate(n, x), dimensions={0}
            d = f32[3,3] dot(n, e), lhs_contracting_dims={0}, rhs_contracting_dims={0}
            ROOT t = (f32[0,3], f32[3], f32[2,3], f32[3,3]) tuple(n, r, c, d)
            """)
        .gives(
            """
            e = f32[0,3] parameter(0)  x = f32[2,3] parameter(1)  i = f32[] parameter(2)
            n = f32[0,3] constant({})  z = f32[] constant(0)
            r = f32[3] broadcast(i), dimensions={}
            d = f32[3,3] broadcast(z), dimensions={}
            ROOT t = (f32[0,3], f32[3], f32[2,3], f32[3,3]) tuple(n, r, x, d)
            """);
  }
}
