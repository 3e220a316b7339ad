package dev.millrace.compiler.pass.simplify;

import static dev.millrace.compiler.pass.Rewrites.optimizing;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.compiler.pass.Rewrites;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Opcode;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MovementSimplificationTest {
  @Test
  void keepdimsArithmeticCollapsesToOneBroadcast() {
    optimizing(
            """
            x = f32[4] parameter(0)
            a = f32[4,1] reshape(x)  e = f32[4,1] exponential(a)
            b = f32[4,1] broadcast(e), dimensions={0,1}
            c = f32[4] reshape(b)  d = f32[4,3] broadcast(c), dimensions={0}
            ROOT y = f32[4,3] negate(d)
            """)
        .gives(
            """
            x = f32[4] parameter(0)  e = f32[4] exponential(x)  n = f32[4] negate(e)
            ROOT y = f32[4,3] broadcast(n), dimensions={0}
            """);
  }

  @Test
  void aBroadcastMovesPastReshapeTransposeAndSlice() {
    optimizing(
            """
            x = f32[6] parameter(0)  b = f32[2,2,6] broadcast(x), dimensions={2}
            r = f32[4,2,3] reshape(b)  t = f32[2,4,3] transpose(r), dimensions={1,0,2}
            ROOT s = f32[2,2,3] slice(t), slice={[0:2], [1:4:2], [0:3]}
            """)
        .gives(
            """
            x = f32[6] parameter(0)  r = f32[2,3] reshape(x)
            ROOT b = f32[2,2,3] broadcast(r), dimensions={0,2}
            """);
  }

  @Test
  void aReshapeThatMixesRepeatedAndVaryingDimensionsStays() {
    String text =
        "x = f32[6] parameter(0)  b = f32[4,6] broadcast(x), dimensions={1}  r = f32[8,3] reshape(b)";
    optimizing(text).gives(text);
  }

  @Test
  void slicesReadFromWhereTheirElementsCame() {
    optimizing(
            """
            x = f32[9] parameter(0)  y = f32[3] parameter(1)  z = f32[] constant(0)
            p = f32[12] pad(x, z), padding=2_1
            c = f32[15] concatenate(y, p), dimensions={0}
            k = s32[] constant(99)
            d = f32[11] dynamic-slice(c, k), dynamic_slice_sizes={11}
            ROOT s = f32[3] slice(d), slice={[2:9:3]}
            """)
        .gives(
            """
            x = f32[9] parameter(0)  y = f32[3] parameter(1)
            ROOT s = f32[3] slice(x), slice={[1:8:3]}
            """);
  }

  @Test
  void adjacentSlicesJoinUp() {
    optimizing(
            """
            x = f32[9] parameter(0)
            a = f32[4] slice(x), slice={[0:4]}  b = f32[5] slice(x), slice={[4:9]}
            ROOT c = f32[9] concatenate(a, b), dimensions={0}
            """)
        .gives("x = f32[9] parameter(0)");
  }

  @Test
  void pairwiseCoordinatesAreComputedByComponent() {
    Rewrites rewrites =
        optimizing(
            """
        p = f32[20,3] parameter(0)  z = f32[] constant(0)
        a = f32[20,20,3] broadcast(p), dimensions={0,2}  b = f32[20,20,3] broadcast(p), dimensions={1,2}
        d = f32[20,20,3] subtract(a, b)  s = f32[20,20,3] multiply(d, d)
        r = f32[20,20] reduce(s, z), dimensions={2}, to_apply=sum
        w = f32[20,20,3] broadcast(r), dimensions={0,1}  f = f32[20,20,3] multiply(d, w)
        ROOT y = f32[20,3] reduce(f, z), dimensions={1}, to_apply=sum
        """);
    assertThat(rewrites.has(3, Opcode.REDUCE).output().entry().instructions())
        .allMatch(instruction -> instruction.arrayShape().rank() < 3);
  }

  @Test
  void aChannelsFirstNetworkTransposesOnlyAtItsEnds() {
    optimizing(
            """
        x = f32[2,3,8] parameter(0)  w = f32[2,3,3] parameter(1)  v = f32[2,6,3] parameter(2)
        bias = f32[3] parameter(3)  least = f32[] constant(-inf)
        c = f32[2,3,7] convolution(x, w), window={size=2}, dim_labels=bf0_0io->bf0
        b = f32[2,3,7] broadcast(bias), dimensions={1}  a = f32[2,3,7] add(c, b)
        r = f32[2,3,7] maximum(a, c)  j = f32[2,6,7] concatenate(r, c), dimensions={1}
        p = f32[2,6,3] reduce-window(j, least), window={size=1x1x2 stride=1x1x2}, to_apply=max
        ROOT y = f32[2,3,2] convolution(p, v), window={size=2}, dim_labels=bf0_0io->bf0
        """)
        .has(2, Opcode.TRANSPOSE);
  }

  @Test
  void aGatherOfOneWindowIsADynamicSlice() {
    optimizing(
            """
        x = f32[5,6,7] parameter(0)  i = s32[1,2] parameter(1)
        ROOT y = f32[3,1,4] gather(x, i), offset_dims={0,2}, collapsed_slice_dims={1},
          start_index_map={2,1}, index_vector_dim=1, slice_sizes={3,1,4}
        """)
        .hasNo(Opcode.GATHER);
  }

  @ParameterizedTest
  @CsvSource({"3, 5, 0", "0, 0, 0", "4, 5, 1", "3, -1, 1"})
  void aScatterOfOneWindowInBoundsIsAnUpdate(int column, int row, int scatters) {
    optimizing(
            """
        x = f32[5,6,7] parameter(0)  v = f32[3,4] parameter(1)  i = s32[2] constant({%d, %d})
        ROOT y = f32[5,6,7] scatter(x, i, v), update_window_dims={0,1}, inserted_window_dims={1},
          scatter_dims_to_operand_dims={2,1}, index_vector_dim=0, to_apply=sum
        """
                .formatted(column, row))
        .has(scatters, Opcode.SCATTER);
  }

  @Test
  void aComputedMatrixTimesAVectorIsAReduce() {
    optimizing(
            """
        v = bf16[5,2,3] parameter(0)  q = bf16[4,3,5,2] parameter(1)  m = bf16[4,3,5,2] abs(q)
        ROOT d = f32[2,3,4] dot(v, m), lhs_batch_dims={1,2}, rhs_batch_dims={3,1},
          lhs_contracting_dims={0}, rhs_contracting_dims={2}
        """)
        .hasNo(Opcode.DOT);
  }

  @Test
  void transposesFoldIntoADot() {
    optimizing(
            """
            a = f32[3,2] parameter(0)  b = f32[3,4] parameter(1)
            t = f32[2,3] transpose(a), dimensions={1,0}
            d = f32[2,4] dot(t, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
            ROOT y = f32[4,2] transpose(d), dimensions={1,0}
            """)
        .gives(
            """
            a = f32[3,2] parameter(0)  b = f32[3,4] parameter(1)
            ROOT d = f32[4,2] dot(b, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}
            """);
  }

  @Test
  void aDotOverUnitDimensionsIsAProduct() {
    optimizing(
            """
            a = f32[5,1,3] parameter(0)  b = f32[3,4,1] parameter(1)
            ROOT d = f32[3,5,4] dot(a, b), lhs_batch_dims={2}, rhs_batch_dims={0},
              lhs_contracting_dims={1}, rhs_contracting_dims={2}
            """)
        .hasNo(Opcode.DOT);
  }

  @Test
  void reducesReadThroughTransposesAndUnitDimensions() {
    optimizing(
            """
            x = f32[2,3,4] parameter(0)  least = f32[] constant(-inf)
            t = f32[4,3,2] transpose(x), dimensions={2,1,0}
            m = f32[4,2] reduce(t, least), dimensions={1}, to_apply=max
            u = f32[4,1,2] reshape(m)
            ROOT y = f32[4,2] reduce(u, least), dimensions={1}, to_apply=max
            """)
        .gives(
            """
            x = f32[2,3,4] parameter(0)  least = f32[] constant(-inf)
            m = f32[2,4] reduce(x, least), dimensions={1}, to_apply=max
            ROOT t = f32[4,2] transpose(m), dimensions={1,0}
            """);
  }

  @Test
  void repeatedRowsAreReducedOnce() {
    optimizing(
            """
            x = f32[4] parameter(0)  z = f32[] constant(0)
            b = f32[3,4] broadcast(x), dimensions={1}
            ROOT y = f32[3] reduce(b, z), dimensions={1}, to_apply=sum
            """)
        .gives(
            """
            x = f32[4] parameter(0)  z = f32[] constant(0)
            r = f32[] reduce(x, z), dimensions={0}, to_apply=sum
            ROOT y = f32[3] broadcast(r), dimensions={}
            """);
  }

  @ParameterizedTest
  @CsvSource({
    "sum, 0, 202_0, 16",
    "sum, 0, 0_202, 16",
    "max, -inf, 202_0, 16",
    "sum, 1, 202_0, 203"
  })
  void longScansAreBlocked(String reducer, String initial, String padding, long longestWindow) {
    String text =
        """
        x = f32[203,2] parameter(0)  i = f32[] constant(%s)
        y = f32[203,2] reduce-window(x, i), window={size=203x1 pad=%sx0_0}, to_apply=%s
        """
            .formatted(initial, padding, reducer);
    for (Rewrites rewrites : List.of(optimizing(text), Rewrites.normalizing(text))) {
      assertThat(rewrites.all(Opcode.REDUCE_WINDOW))
          .flatExtracting(scan -> scan.attributes(Attributes.ReduceWindow.class).window())
          .allMatch(window -> window.size() <= longestWindow);
    }
  }
}
