package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A loop that writes along its last axis and reads along another. A block first copies a square
 * tile of each such operand to shared memory, so that both sides touch whole cache lines.
 *
 * @param across the axis along which the loads are contiguous
 * @param loads the nodes that are read through tiles
 */
record TransposeTiles(Loop loop, int across, List<Integer> loads) {
  private static final int SIDE = 32;
  private static final int THREADS = 256;
  private static final int MIN_SIDE = 16;
  private static final int MIN_POINTS = 1 << 13;
  private static final int MAX_TILES = 4;

  static Optional<TransposeTiles> of(Loop loop) {
    if (loop.parallelRank() < Math.max(2, loop.rank())
        || !loop.reductions().isEmpty()
        || loop.points() < MIN_POINTS
        || loop.extents().getLast() < MIN_SIDE) {
      return Optional.empty();
    }
    return IntStream.range(0, loop.rank() - 1)
        .filter(axis -> loop.extents().get(axis) >= MIN_SIDE)
        .mapToObj(axis -> new TransposeTiles(loop, axis, loadsAlong(loop, axis)))
        .filter(tiles -> !tiles.loads.isEmpty())
        .findFirst();
  }

  private static List<Integer> loadsAlong(Loop loop, int axis) {
    List<Node> nodes = loop.body().nodes();
    return IntStream.range(0, nodes.size())
        .filter(
            id ->
                nodes.get(id) instanceof Node.Load load
                    && load.index().isAffine()
                    && Math.abs(load.index().stride(axis)) == 1
                    && Math.abs(load.index().stride(loop.rank() - 1)) >= MIN_SIDE)
        .limit(MAX_TILES)
        .boxed()
        .toList();
  }

  Command.Launch launch(ModuleSource module, KernelSource kernel, List<KernelOperand> operands) {
    Code code = kernel.code();
    Indices indices = Indices.fitting(loop.points(), loop.indices());
    int last = loop.rank() - 1;
    List<Integer> others = IntStream.range(0, last).filter(axis -> axis != across).boxed().toList();
    long tilesDown = Math.ceilDiv(loop.extents().get(across), SIDE);
    long tilesRight = Math.ceilDiv(loop.extents().get(last), SIDE);
    code.line("const $ tile = blockIdx.x;", indices.unsigned());
    code.line("const $ left = tile % $ * $;", indices.type(), tilesRight, SIDE);
    code.line("const $ top = tile / $ % $ * $;", indices.type(), tilesRight, tilesDown, SIDE);
    indices.declareAxes(code, "tile / " + tilesRight * tilesDown, others, loop.extents(), 1);

    Map<Integer, String> staged = new HashMap<>();
    PointWriter points =
        new PointWriter(code, loop.body(), operands, indices, ThreadPoints.ONE, staged);
    List<String> fills = new ArrayList<>();
    for (int id : loads) {
      Node.Load load = (Node.Load) loop.body().nodes().get(id);
      // The extra column puts the elements of a column in different banks.
      code.line("SHARED $ tile$[$][$];", Expressions.type(load.storage()), id, SIDE, SIDE + 1);
      fills.add(Code.fill("tile$[y][x] = $;", id, points.element(load)));
      staged.put(id, "tile" + id + "[x][y]");
    }
    overTile(code, indices, "x", "y", () -> fills.forEach(code::line));
    code.line("__syncthreads();");
    overTile(code, indices, "y", "x", () -> points.write(loop.writes()));
    long slabs = ThreadTiling.product(others.stream().map(loop.extents()::get).toList());
    return module.launch(
        "transpose", kernel, slabs * tilesDown * tilesRight, THREADS, LoopKernels.work(loop));
  }

  /** Visits the tile's points. Neighbouring threads differ in {@code x}. */
  private void overTile(Code code, Indices indices, String down, String right, Runnable write) {
    int last = loop.rank() - 1;
    code.line("#pragma unroll");
    code.open("for (int step = 0; step < $; step++)", SIDE * SIDE / THREADS);
    code.line(
        "const int x = threadIdx.x % $, y = threadIdx.x / $ + step * $;",
        SIDE, SIDE, THREADS / SIDE);
    code.line("const $ i$ = top + $, i$ = left + $;", indices.type(), across, down, last, right);
    code.open(
        "if (i$ < $ && i$ < $)",
        across,
        loop.extents().get(across),
        last,
        loop.extents().getLast());
    write.run();
    code.close();
    code.close();
  }
}
