package dev.millrace.backend.cuda;

import java.util.ArrayList;
import java.util.List;

/** Programs that reach every kind of generated kernel, at sizes that fit no tile. */
final class Samples {
  /** {@code error} bounds the difference from the reference, as a share of the largest value. */
  record Sample(String name, String hlo, double error) {}

  private static final String COMPUTATIONS =
      """
      HloModule sample
      add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
      max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] maximum(a, b) }
      last { a = f32[] parameter(0)  ROOT b = f32[] parameter(1) }
      decay {
        a = f32[] parameter(0)  b = f32[] parameter(1)  h = f32[] constant(0.5)
        m = f32[] multiply(a, h)  ROOT r = f32[] add(m, b)
      }
      any { a = pred[] parameter(0)  b = pred[] parameter(1)  ROOT r = pred[] or(a, b) }
      sum64 { a = s64[] parameter(0)  b = s64[] parameter(1)  ROOT r = s64[] add(a, b) }
      argmax {
        a = f32[] parameter(0)  i = s32[] parameter(1)  b = f32[] parameter(2)  j = s32[] parameter(3)
        above = pred[] compare(a, b), direction=GT  tie = pred[] compare(a, b), direction=EQ
        before = pred[] compare(i, j), direction=LT  wins = pred[] and(tie, before)
        first = pred[] or(above, wins)
        v = f32[] select(first, a, b)  k = s32[] select(first, i, j)
        ROOT r = (f32[], s32[]) tuple(v, k)
      }
      """;

  private final List<Sample> samples = new ArrayList<>();

  private Samples() {}

  static List<Sample> all() {
    Samples all = new Samples();
    all.maps();
    all.manyOperands();
    all.reductions();
    all.rowGroups();
    all.scatters();
    all.sorts();
    all.products();
    all.controlFlow();
    all.linearAlgebra();
    all.spectra();
    return all.samples;
  }

  /** More addresses than the parameters of a kernel hold. */
  private void manyOperands() {
    StringBuilder sum = new StringBuilder("s0 = f32[5000] parameter(0)\n");
    StringBuilder parameters = new StringBuilder();
    List<String> names = new ArrayList<>();
    for (int n = 0; n < 600; n++) {
      parameters.append("x%d = f32[9] parameter(%d)\n".formatted(n, n));
      names.add("x" + n);
      if (n > 0) {
        sum.append(
            "x%1$d = f32[5000] parameter(%1$d)  s%1$d = f32[5000] add(s%2$d, x%1$d)\n"
                .formatted(n, n - 1));
      }
    }
    add("sum of 600 arrays", 0, sum.toString());
    add(
        "concatenation of 600 arrays",
        0,
        parameters + "ROOT c = f32[5400] concatenate($1), dimensions={0}",
        String.join(", ", names));
  }

  private void maps() {
    for (String type : List.of("f32", "f64", "bf16", "f16", "s8", "c64")) {
      add(
          "packs of " + type,
          0,
          """
          x = $1[260,512] parameter(0)  y = $1[512] parameter(1)
          b = $1[260,512] broadcast(y), dimensions={1}  ROOT s = $1[260,512] add(x, b)""",
          type);
    }
    for (int shift : List.of(1, 4)) {
      add(
          "padding by " + shift,
          0,
          """
          x = f32[300,508] parameter(0)  c = f32[] constant(7)
          ROOT p = f32[303,512] pad(x, c), padding=2_1x$1_$2""",
          shift,
          4 - shift);
    }
    add(
        "gathered rows",
        0,
        """
        x = f32[6,64] parameter(0)  i = s32[2100,1] parameter(1)
        ROOT g = f32[2100,64] gather(x, i), offset_dims={1}, collapsed_slice_dims={0},
          start_index_map={0}, index_vector_dim=1, slice_sizes={1,64}""");
    StringBuilder chain = new StringBuilder("v0 = f32[9000] parameter(0)");
    for (int n = 1; n <= 40; n++) {
      chain.append("\nv%d = f32[9000] %s(v%d)".formatted(n, n % 2 == 0 ? "sine" : "tanh", n - 1));
    }
    add("many math calls", 1e-5, chain + " ROOT r = f32[9000] atan2(v40, v0)");
    add(
        "transposes",
        0,
        """
        x = f32[45,3,70] parameter(0)  y = s8[45,3,70] parameter(1)  z = f32[70,3,45] parameter(2)
        t = f32[70,3,45] transpose(x), dimensions={2,1,0}  s = f32[70,3,45] add(t, z)
        u = s8[70,3,45] transpose(y), dimensions={2,1,0}
        ROOT r = (f32[70,3,45], s8[70,3,45]) tuple(s, u)""");
  }

  private void reductions() {
    add(
        "chains that watch for a cancel",
        1e-5,
        """
        x = f32[70001] parameter(0)  z = f32[] constant(0)
        a = f32[] reduce(x, z), dimensions={0}, to_apply=decay
        at = s32[70001] iota(), iota_dimension=0  bins = s32[70001] broadcast(s32[] constant(3)), dimensions={}
        b = f32[3] scatter(f32[3] parameter(1), remainder(at, bins), x), update_window_dims={},
          inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=decay
        ROOT r = tuple(a, b)""");
    int[][] shapes = {{3000, 3}, {700, 10}, {37, 1001}, {130, 1024}, {2, 70001}, {1, 300000}};
    for (int[] shape : shapes) {
      for (int axis = 0; axis < 2; axis++) {
        int rows = shape[1 - axis];
        int columns = shape[axis];
        add(
            "sum and argmax of %dx%d over %d".formatted(rows, columns, axis),
            1e-5,
            """
            x = f32[$1,$2] parameter(0)  i = s32[$1,$2] iota(), iota_dimension=$3
            zero = f32[] constant(0)  low = f32[] constant(-inf)  none = s32[] constant(0)
            a = f32[$1,$2] abs(x)  s = f32[$4] reduce(a, zero), dimensions={$3}, to_apply=add
            m = (f32[$4], s32[$4]) reduce(x, i, low, none), dimensions={$3}, to_apply=argmax
            ROOT r = (f32[$4], (f32[$4], s32[$4])) tuple(s, m)""",
            rows,
            columns,
            axis,
            shape[0]);
      }
    }
    add(
        "long columns of predicates and s64",
        0,
        """
        x = s64[9000,36] parameter(0)  y = f32[9000,36] parameter(1)  zero = s64[] constant(0)
        s = s64[36] reduce(x, zero), dimensions={0}, to_apply=sum64
        c = f32[] constant(0.4999)  b = f32[9000,36] broadcast(c), dimensions={}
        p = pred[9000,36] compare(y, b), direction=GT  no = pred[] constant(false)
        a = pred[36] reduce(p, no), dimensions={0}, to_apply=any  ROOT r = (s64[36], pred[36]) tuple(s, a)""");
    add(
        "outer and inner axes",
        0,
        """
        x = f32[33,21,52] parameter(0)  low = f32[] constant(-inf)
        ROOT m = f32[21] reduce(x, low), dimensions={0,2}, to_apply=max""");
    add(
        "a fold in order",
        1e-6,
        """
        x = f32[40,333] parameter(0)  one = f32[] constant(1)
        ROOT m = f32[40] reduce(x, one), dimensions={1}, to_apply=decay""");
    add(
        "pooling",
        0,
        """
        x = f32[2,33,33,64] parameter(0)  low = f32[] constant(-inf)
        ROOT m = f32[2,17,17,64] reduce-window(x, low),
          window={size=1x3x3x1 stride=1x2x2x1 pad=0_0x1_1x1_1x0_0}, to_apply=max""");
  }

  private void rowGroups() {
    int[][] shapes = {{1, 77}, {5, 300}, {99, 3}, {2001, 10}, {131, 1000}, {7, 3001}};
    for (int[] shape : shapes) {
      add(
          "softmax of %dx%d".formatted(shape[0], shape[1]),
          1e-5,
          """
          x = f32[$1,$2] parameter(0)  zero = f32[] constant(0)  low = f32[] constant(-inf)
          m = f32[$1] reduce(x, low), dimensions={1}, to_apply=max
          mb = f32[$1,$2] broadcast(m), dimensions={0}  d = f32[$1,$2] subtract(x, mb)
          e = f32[$1,$2] exponential(d)  s = f32[$1] reduce(e, zero), dimensions={1}, to_apply=add
          sb = f32[$1,$2] broadcast(s), dimensions={0}  q = f32[$1,$2] divide(e, sb)
          t = f32[] reduce(q, zero), dimensions={0,1}, to_apply=add
          ROOT r = (f32[$1,$2], f32[]) tuple(q, t)""",
          shape[0],
          shape[1]);
    }
    add(
        "columns within each row",
        1e-5,
        """
        x = f32[9,50,44] parameter(0)  zero = f32[] constant(0)
        s = f32[9,44] reduce(x, zero), dimensions={1}, to_apply=add
        b = f32[9,50,44] broadcast(s), dimensions={0,2}  ROOT d = f32[9,50,44] subtract(x, b)""");
  }

  private void scatters() {
    for (String combiner : List.of("add", "max", "last", "decay")) {
      for (int updates : List.of(9, 2500)) {
        add(
            "scatter of %d by %s".formatted(updates, combiner),
            combiner.equals("add") ? 1e-5 : 0,
            """
            x = f32[6,5] parameter(0)  i = s32[$1,1] parameter(1)  u = f32[$1,5] parameter(2)
            ROOT s = f32[6,5] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0},
              scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=$2""",
            updates,
            combiner);
      }
    }
    add(
        "scatter of subnormals",
        0,
        """
        i = s32[500,1] parameter(0)  c = f32[] constant(1e-44)  u = f32[500] broadcast(c), dimensions={}
        x = f32[8] broadcast(c), dimensions={}
        ROOT s = f32[8] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add""");
  }

  private void sorts() {
    int[][] shapes = {{70, 5}, {3, 200}, {2, 2000}, {2, 9001}};
    for (int[] shape : shapes) {
      for (String type : List.of("s32", "f64")) {
        add(
            "sort of %s[%d,%d]".formatted(type, shape[0], shape[1]),
            0,
            """
            less {
              a = $1[] parameter(0)  b = $1[] parameter(1)  i = s32[] parameter(2)  j = s32[] parameter(3)
              ROOT r = pred[] compare(a, b), direction=LT$4
            }
            ENTRY main {
              x = $1[$2,$3] parameter(0)  i = s32[$2,$3] iota(), iota_dimension=1
              ROOT s = ($1[$2,$3], s32[$2,$3]) sort(x, i), dimensions={1}, is_stable=true, to_apply=less
            }""",
            type,
            shape[0],
            shape[1],
            type.equals("f64") ? ", type=TOTALORDER" : "");
      }
    }
    for (int keep : List.of(1, 5, 100, 1500)) {
      add(
          "top " + keep,
          0,
          """
          x = f32[2,9001] parameter(0)  ROOT t = (f32[2,$1], s32[2,$1]) topk(x), k=$1, largest=true""",
          keep);
    }
    add(
        "top 3 of short rows",
        0,
        """
        x = s32[50,21] parameter(0)  ROOT t = (s32[50,3], s32[50,3]) topk(x), k=3, largest=false""");
  }

  private void products() {
    for (String type : List.of("f32", "f64", "f16", "bf16", "c64", "c128")) {
      add(
          "product of " + type,
          type.endsWith("16") ? 1e-2 : 1e-5,
          """
          a = $1[150,170] parameter(0)  b = $1[170,190] parameter(1)
          ROOT c = $1[150,190] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}""",
          type);
    }
    add(
        "transposed product into f32",
        1e-5,
        """
        a = bf16[170,150] parameter(0)  b = bf16[190,170] parameter(1)
        ROOT c = f32[150,190] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={1}""");
    for (int depth : List.of(64, 63)) {
      add(
          "two batch dimensions at depth " + depth,
          1e-5,
          """
          a = f32[3,100,2,$1] parameter(0)  b = f32[3,120,2,$1] parameter(1)
          ROOT c = f32[3,2,100,120] dot(a, b), lhs_batch_dims={0,2}, lhs_contracting_dims={3},
            rhs_batch_dims={0,2}, rhs_contracting_dims={3}""",
          depth);
    }
    add(
        "convolution",
        1e-5,
        """
        x = f32[2,20,19,24] parameter(0)  w = f32[3,3,24,32] parameter(1)
        ROOT c = f32[2,20,19,32] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f""");
    add(
        "grouped and dilated convolution",
        1e-5,
        """
        x = f32[2,20,19,48] parameter(0)  w = f32[3,2,24,64] parameter(1)
        ROOT c = f32[2,40,9,64] convolution(x, w), feature_group_count=2, dim_labels=b01f_01io->b01f,
          window={size=3x2 stride=1x2 pad=2_1x-1_2 lhs_dilate=2x1 rhs_dilate=1x3}""");
  }

  private void controlFlow() {
    record Shape(int size, int trips) {}
    for (Shape shape : List.of(new Shape(6, 12000), new Shape(700, 9), new Shape(4100, 9))) {
      for (String limit :
          List.of("n = s32[] constant(%d)".formatted(shape.trips), variableLimit(shape.trips))) {
        add(
            "loop over %d with %s"
                .formatted(shape.size, limit.contains("get-") ? "a test" : "a count"),
            1e-4,
            """
            even { x = f32[$1] parameter(0)  ROOT r = f32[$1] cosine(x) }
            odd { x = f32[$1] parameter(0)  ROOT r = f32[$1] reverse(x), dimensions={0} }
            test {
              s = (s32[], s32[], f32[$1]) parameter(0)  i = s32[] get-tuple-element(s), index=0
              $2  ROOT r = pred[] compare(i, n), direction=LT
            }
            step {
              s = (s32[], s32[], f32[$1]) parameter(0)  i = s32[] get-tuple-element(s), index=0
              k = s32[] get-tuple-element(s), index=1  x = f32[$1] get-tuple-element(s), index=2
              one = s32[] constant(1)  j = s32[] add(i, one)  parity = s32[] and(i, one)
              y = f32[$1] conditional(parity, x, x), branch_computations={even, odd}
              ROOT r = (s32[], s32[], f32[$1]) tuple(j, k, y)
            }
            ENTRY main {
              k = s32[] parameter(0)  x = f32[$1] parameter(1)  zero = s32[] constant(0)
              s = (s32[], s32[], f32[$1]) tuple(zero, k, x)
              ROOT w = (s32[], s32[], f32[$1]) while(s), condition=test, body=step
            }""",
            shape.size,
            limit);
      }
    }
  }

  /** A limit that depends on an argument, so that the trip count is not known ahead. */
  private static String variableLimit(int trips) {
    return "k = s32[] get-tuple-element(s), index=1  c = s32[] constant(%d)  n = s32[] add(k, c)"
        .formatted(trips);
  }

  private void linearAlgebra() {
    for (List<Integer> sizes : List.of(List.of(9, 18), List.of(2, 35))) {
      add(
          "factors of %d matrices of size %d".formatted(sizes.get(0), sizes.get(1)),
          1e-9,
          """
          a = f64[$1,$2,$2] parameter(0)
          square = f64[$1,$2,$2] dot(a, a), lhs_batch_dims={0}, rhs_batch_dims={0},
            lhs_contracting_dims={2}, rhs_contracting_dims={2}
          l = f64[$1,$2,$2] cholesky(square), lower=true
          x = f64[$1,$2,$2] triangular-solve(l, a), left_side=true, lower=true
          lu = (f64[$1,$2,$2], s32[$1,$2], s32[$1]) custom-call(a),
            custom_call_target="cusolver_getrf_ffi"
          qr = (f64[$1,$2,$2], f64[$1,$2]) custom-call(a), custom_call_target="cusolver_geqrf_ffi"
          ROOT r = (f64[$1,$2,$2], (f64[$1,$2,$2], s32[$1,$2], s32[$1]),
            (f64[$1,$2,$2], f64[$1,$2])) tuple(x, lu, qr)""",
          sizes.get(0),
          sizes.get(1));
    }
  }

  private void spectra() {
    add(
        "spectra of a smooth and a prime length",
        1e-5,
        """
        x = f32[2,37,24] parameter(0)
        half = c64[2,37,13] fft(x), fft_type=RFFT, fft_length={37,24}
        ROOT y = f32[2,37,24] fft(multiply(half, half)), fft_type=IRFFT, fft_length={24}""");
    add(
        "spectra of many small matrices",
        1e-5,
        """
        a = f32[130,3,3] parameter(0)
        e = (f32[130,3,3], f32[130,3], s32[130]) custom-call(a),
          custom_call_target="cusolver_syevd_ffi", backend_config={lower = true}
        s = (f32[130,3,3], f32[130,3], f32[130,3,3], f32[130,3,3], s32[130]) custom-call(a),
          custom_call_target="cusolver_gesvd_ffi", backend_config={compute_uv = false}
        eigenvalues = f32[130,3] get-tuple-element(e), index=1
        singular = f32[130,3] get-tuple-element(s), index=1
        ROOT values = f32[130,3] add(eigenvalues, singular)""");
  }

  /** In the template, {@code $1} is the first argument. Bare instructions make up the entry. */
  private void add(String name, double error, String template, Object... arguments) {
    String text = template;
    for (int n = 0; n < arguments.length; n++) {
      text = text.replace("$" + (n + 1), arguments[n].toString());
    }
    samples.add(
        new Sample(
            name,
            COMPUTATIONS + (text.contains("ENTRY") ? text : "ENTRY main {\n" + text + "\n}"),
            error));
  }
}
