package dev.millrace.backend.cpu.gemm.machine;

import static dev.millrace.backend.cpu.x86.Gpr.R10;
import static dev.millrace.backend.cpu.x86.Gpr.R11;
import static dev.millrace.backend.cpu.x86.Gpr.R12;
import static dev.millrace.backend.cpu.x86.Gpr.R13;
import static dev.millrace.backend.cpu.x86.Gpr.R14;
import static dev.millrace.backend.cpu.x86.Gpr.R15;
import static dev.millrace.backend.cpu.x86.Gpr.R8;
import static dev.millrace.backend.cpu.x86.Gpr.R9;
import static dev.millrace.backend.cpu.x86.Gpr.RAX;
import static dev.millrace.backend.cpu.x86.Gpr.RBX;
import static dev.millrace.backend.cpu.x86.Gpr.RCX;
import static dev.millrace.backend.cpu.x86.Gpr.RDI;
import static dev.millrace.backend.cpu.x86.Gpr.RDX;
import static dev.millrace.backend.cpu.x86.Gpr.RSI;
import static dev.millrace.backend.cpu.x86.Gpr.RSP;
import static dev.millrace.backend.cpu.x86.Mnemonic.ADD;
import static dev.millrace.backend.cpu.x86.Mnemonic.JE;
import static dev.millrace.backend.cpu.x86.Mnemonic.KMOVW;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHT0;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHT1;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHW;
import static dev.millrace.backend.cpu.x86.Mnemonic.SUB;
import static dev.millrace.backend.cpu.x86.Mnemonic.TEST;
import static dev.millrace.backend.cpu.x86.Mnemonic.VADDPD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VADDPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VBROADCASTSD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VBROADCASTSS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VFMADD231PD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VFMADD231PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMASKMOVPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPADDD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VPDPBUSD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VXORPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.XOR;

import dev.millrace.backend.cpu.gemm.Axis;
import dev.millrace.backend.cpu.gemm.Contraction;
import dev.millrace.backend.cpu.gemm.Fetching;
import dev.millrace.backend.cpu.gemm.RightMatrix;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Label;
import dev.millrace.backend.cpu.x86.Loops;
import dev.millrace.backend.cpu.x86.Mask;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.backend.cpu.x86.Operand;
import dev.millrace.backend.cpu.x86.Vec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The micro-kernel: a function that computes strips of C, tile by tile. It takes the addresses of
 * A, B, C and a {@link StripFrame}. All sizes and strides are constants in the code.
 */
final class StripCode {
  private static final Gpr FRAME = R13;
  private static final Gpr TILE_OF_B = R8;
  private static final Gpr TILE_OF_C = R9;
  private static final Gpr COLUMN_BYTES = R14;
  private static final Gpr AHEAD = R12;
  private static final Gpr PREFETCHED_ROW = R15;
  private static final Gpr HEADER = R15;

  private static final int UNROLL = 4;
  private static final int MAX_STEPS_WITHOUT_LOOP = 9;

  private static final int MAX_STREAMS = 8;
  private static final int CACHE_LINE = 64;
  private static final Mask TAIL = new Mask(1);

  /**
   * What a function computes.
   *
   * @param strip a contraction without batches or runs, whose rows are those of one strip
   */
  record Shape(
      Contraction strip, int tileColumns, Fetching fetching, @Nullable RegisterEpilogue epilogue) {}

  private final Assembler code;
  private final Shape shape;
  private final Contraction strip;
  private final RightMatrix right;
  private final int vectorBytes;
  private final int lanes;
  private final int rows;
  private final boolean wide;

  /** Those across the tile that is being emitted. */
  private int vectors;

  private StripCode(Assembler code, Shape shape) {
    this.code = code;
    this.shape = shape;
    this.strip = shape.strip();
    this.right = strip.right();
    this.vectorBytes = code.isa().vectorBytes();
    this.lanes = vectorBytes / strip.elementBytes();
    this.rows = Math.toIntExact(strip.rows().size());
    this.wide = strip.elementBytes() == Double.BYTES;
  }

  static NativeFunction function(CodeUnit unit, Shape shape) {
    return unit.function(shape, code -> new StripCode(code, shape).emit());
  }

  private void emit() {
    long columns = strip.columns().size();
    long tileBytes = (long) shape.tileColumns() * strip.elementBytes();
    code.enter(Long.BYTES * strip.depth().size());
    code.emit(MOV, FRAME, RCX);
    code.emit(MOV, RCX, word(StripFrame.STRIPS));
    code.emit(MOV, AHEAD, word(StripFrame.AHEAD));
    Loops.countDown(
        code,
        RCX,
        () -> {
          code.emit(MOV, TILE_OF_B, RSI);
          code.emit(MOV, TILE_OF_C, RDX);
          code.emit(XOR, COLUMN_BYTES, COLUMN_BYTES);
          Loops.repeat(
              code,
              R10,
              columns / shape.tileColumns(),
              () -> {
                tile(shape.tileColumns());
                Loops.advance(code, TILE_OF_B, right.offset(shape.tileColumns()));
                Loops.advance(code, TILE_OF_C, tileBytes);
                Loops.advance(code, COLUMN_BYTES, tileBytes);
              });
          if (columns % shape.tileColumns() > 0) {
            tile((int) (columns % shape.tileColumns()));
          }
          Loops.advance(code, RDI, rows * strip.rows().a());
          Loops.advance(code, RDX, rows * strip.rows().c());
        });
    code.emit(MOV, word(StripFrame.AHEAD), AHEAD);
    code.leave();
  }

  /** One tile, with A at RDI. RAX and RBX run down the depth of A and B. */
  private void tile(int columns) {
    vectors = Math.ceilDiv(columns, lanes);
    eachSum(
        (row, v) -> code.emit(VXORPS, sum(row, v).as(16), sum(row, v).as(16), sum(row, v).as(16)));
    code.emit(MOV, RBX, TILE_OF_B);
    code.emit(MOV, PREFETCHED_ROW, TILE_OF_C);
    Axis outermost = strip.depth().getFirst();
    if (strip.depth().size() == 1
        && !right.layout().isScaled()
        && outermost.size() >= (long) UNROLL * rows
        && rows > 1) {
      // A burst of prefetches would hold up the multiplications, so each turn takes one row.
      startOfA();
      Loops.repeat(
          code,
          R11,
          rows,
          () -> {
            prefetchRowOfC();
            steps(outermost, UNROLL);
          });
      innermost(outermost, outermost.size() - (long) UNROLL * rows);
    } else {
      IntStream.range(0, rows).forEach(_ -> prefetchRowOfC());
      descendFromTop();
    }
    finish();
    store(columns * strip.elementBytes() % vectorBytes / Integer.BYTES);
  }

  private void startOfA() {
    code.emit(MOV, RAX, RDI);
    if (strip.isDepthwise()) {
      code.emit(ADD, RAX, COLUMN_BYTES);
    }
  }

  private void prefetchRowOfC() {
    prefetchVectors(PREFETCHW);
    for (int word : shape.epilogue() == null ? List.<Integer>of() : shape.epilogue().matrices()) {
      code.emit(ADD, PREFETCHED_ROW, word(word));
      prefetchVectors(PREFETCHT0);
      code.emit(SUB, PREFETCHED_ROW, word(word));
    }
    Loops.advance(code, PREFETCHED_ROW, strip.rows().c());
  }

  private void prefetchVectors(Mnemonic prefetch) {
    for (int at = 0; at < vectors * vectorBytes; at += CACHE_LINE) {
      code.emit(prefetch, Address.at(PREFETCHED_ROW, at));
    }
  }

  private void descendFromTop() {
    if (!strip.byLines()) {
      startOfA();
      descend(0);
      return;
    }
    for (int line = 0; line < strip.depth().getFirst().size(); line++) {
      startOfA();
      code.emit(ADD, RAX, word(StripFrame.LINES + line));
      descend(1);
    }
  }

  /** Runs one depth axis and those inside it, and leaves RAX and RBX just past its last step. */
  private void descend(int level) {
    Axis axis = strip.depth().get(level);
    if (level == strip.depth().size() - 1) {
      innermost(axis, axis.size());
      return;
    }
    Axis inner = strip.depth().get(level + 1);
    Loops.repeat(
        code,
        Address.at(RSP, (long) Long.BYTES * level),
        axis.size(),
        () -> {
          descend(level + 1);
          Loops.advance(code, RAX, axis.a() - inner.a() * inner.size());
          Loops.advance(code, RBX, axis.b() - inner.b() * inner.size() - right.headerBytes());
        });
  }

  private void innermost(Axis axis, long count) {
    if (strip.isDepthwise() && count == axis.size() && count < spares()) {
      slide(axis);
      return;
    }
    if (right.layout().isScaled()) {
      code.emit(MOV, HEADER, RBX);
      Loops.advance(code, RBX, right.headerBytes());
    }
    long turns = count <= MAX_STEPS_WITHOUT_LOOP ? 0 : count / UNROLL;
    Loops.repeat(code, R11, turns, () -> steps(axis, UNROLL));
    steps(axis, (int) (count - turns * UNROLL));
  }

  /** One line of a depthwise window. Each pixel is loaded once for all the windows over it. */
  private void slide(Axis taps) {
    int count = (int) taps.size();
    SortedMap<Long, List<Integer>> uses = new TreeMap<>();
    for (int i = 0; i < rows * count; i++) {
      uses.computeIfAbsent(
              i / count * strip.rows().a() + i % count * taps.a(), _ -> new ArrayList<>())
          .add(i);
    }
    for (int v = 0; v < vectors; v++) {
      for (int tap = 0; tap < count; tap++) {
        loaded(spare(tap), Address.at(RBX, tap * taps.b()), v);
      }
      for (Map.Entry<Long, List<Integer>> pixel : uses.entrySet()) {
        code.emit(VMOVUPS, spare(count), Address.at(RAX, pixel.getKey() + (long) v * vectorBytes));
        for (int i : pixel.getValue()) {
          addProduct(sum(i / count, v), spare(count), spare(i % count));
        }
      }
    }
    Loops.advance(code, RAX, count * taps.a());
    Loops.advance(code, RBX, count * taps.b());
  }

  private void steps(Axis axis, int count) {
    for (int step = 0; step < count; step++) {
      multiply(Address.at(RAX, step * axis.a()), Address.at(RBX, step * axis.b()));
      if (axis.size() > MAX_STEPS_WITHOUT_LOOP) {
        prefetchB(axis, step);
      }
    }
    if (count == UNROLL && axis.a() == strip.elementBytes() && shape.fetching().a()) {
      for (int row = 0; row < rows; row++) {
        code.emit(PREFETCHT1, Address.at(RAX, (rows + row) * strip.rows().a()));
      }
    }
    prefetchAhead(count);
    Loops.advance(code, RAX, count * axis.a());
    Loops.advance(code, RBX, count * axis.b());
  }

  /** Several streams through a block bring it from memory sooner than one. */
  private void prefetchAhead(int steps) {
    Fetching fetching = shape.fetching();
    long streams =
        Math.min(MAX_STREAMS, (long) Math.ceil(UNROLL * fetching.aheadBytes() / CACHE_LINE));
    long bytes =
        streams == 0 ? 0 : (long) Math.ceil(steps * fetching.aheadBytes() / (double) streams);
    for (long stream = 0; stream < streams; stream++) {
      for (long at = 0; at < bytes; at += CACHE_LINE) {
        code.emit(PREFETCHT1, Address.at(AHEAD, fetching.blockBytes() * stream / streams + at));
      }
    }
    Loops.advance(code, AHEAD, bytes);
  }

  /** Once for each cache line that the steps cross. */
  private void prefetchB(Axis axis, int step) {
    long distance = shape.fetching().stepsOfB() * axis.b();
    if (distance == 0 || (axis.b() < CACHE_LINE && step * axis.b() % CACHE_LINE >= axis.b())) {
      return;
    }
    long covered = 0;
    // Along an unpacked row the processor follows by itself, and few rows leave no loads to spare.
    for (int v = 0; v < vectors && (right.isPacked() || covered < (long) rows * CACHE_LINE); v++) {
      long offset = right.offset((long) v * lanes);
      boolean startsPanel = right.isPacked() && v * lanes % right.layout().panelColumns() == 0;
      if (offset >= covered || startsPanel) {
        code.emit(PREFETCHT0, Address.at(RBX, step * axis.b() + distance + offset));
        covered = offset + CACHE_LINE;
      }
    }
  }

  /** One step of the depth. The factors of whichever side has room stay in registers. */
  private void multiply(Address a, Address b) {
    int spares = spares();
    if (!strip.isDepthwise() && rows < vectors && rows < spares) {
      for (int row = 0; row < rows; row++) {
        broadcast(spare(1 + row), a.plus(row * strip.rows().a()));
      }
      for (int v = 0; v < vectors; v++) {
        Operand factor =
            rows == 1 && !right.isNarrow() && !right.hasWords()
                ? b.plus(right.offset((long) v * lanes))
                : loaded(spare(0), b, v);
        for (int row = 0; row < rows; row++) {
          addProduct(sum(row, v), spare(1 + row), factor);
        }
      }
      return;
    }
    boolean single = vectors == 1 && code.isa() == Isa.AVX512 && !right.hasWords();
    int held = strip.isDepthwise() ? vectors : single ? 0 : Math.min(vectors, spares - 1);
    for (int v = 0; v < held; v++) {
      loaded(spare(v), b, v);
    }
    for (int row = 0; row < rows && held > 0; row++) {
      Address element = a.plus(row * strip.rows().a());
      if (!strip.isDepthwise()) {
        broadcast(spare(held), element);
      }
      for (int v = 0; v < held; v++) {
        if (strip.isDepthwise()) {
          addProduct(sum(row, v), spare(v), element.plus((long) v * vectorBytes));
        } else {
          addProduct(sum(row, v), spare(held), spare(v));
        }
      }
    }
    // With AVX-512 a multiplication can broadcast for itself, which needs no register.
    for (int v = held; v < vectors; v++) {
      loaded(spare(0), b, v);
      for (int row = 0; row < rows; row++) {
        addProduct(sum(row, v), spare(0), a.plus(row * strip.rows().a()).broadcasting());
      }
    }
  }

  private Vec loaded(Vec into, Address b, int vector) {
    WideningCode.emit(code, right, into, b, Address.at(HEADER, 0), (long) vector * lanes);
    return into;
  }

  private void broadcast(Vec into, Address element) {
    code.emit(wide ? VBROADCASTSD : VBROADCASTSS, into, element);
  }

  /** Of words of bytes, the first factor must be A's. The instruction takes the unsigned first. */
  private void addProduct(Vec sum, Vec factor, Operand other) {
    if (!right.hasWords()) {
      code.emit(wide ? VFMADD231PD : VFMADD231PS, sum, factor, other);
    } else if (right.layout().type().isSigned()) {
      code.emit(VPDPBUSD, sum, factor, other);
    } else {
      code.emit(VPDPBUSD, sum, other, factor);
    }
  }

  /** Adds what earlier blocks of the depth have left in C, and applies any epilogue. */
  private void finish() {
    Label whole = code.newLabel();
    code.emit(MOV, RAX, word(StripFrame.ACCUMULATE));
    code.emit(TEST, RAX, RAX);
    code.emit(JE, whole);
    Mnemonic add = right.hasWords() ? VPADDD : wide ? VADDPD : VADDPS;
    eachSum((row, v) -> code.emit(add, sum(row, v), sum(row, v), result(row, v)));
    code.bind(whole);
    if (shape.epilogue() != null) {
      RegisterEpilogue.Emitter emitter =
          shape
              .epilogue()
              .emitter(code, this::spare, FRAME, COLUMN_BYTES, List.of(RAX, RBX, R11, R15));
      eachSum((row, v) -> emitter.apply(sum(row, v), result(row, v), v * vectorBytes));
    }
  }

  /** Stores the tile. If {@code tailWords} is not 0, each row's last vector has only so many. */
  private void store(int tailWords) {
    boolean masks = code.isa() == Isa.AVX512;
    if (tailWords > 0 && masks) {
      code.emit(MOV, RAX, (1 << tailWords) - 1);
      code.emit(KMOVW, TAIL, RAX);
    } else if (tailWords > 0) {
      int[] words = new int[vectorBytes / Integer.BYTES];
      Arrays.fill(words, 0, tailWords, -1);
      code.emit(VMOVUPS, spare(0), code.constantWords(words));
    }
    eachSum(
        (row, v) -> {
          if (v < vectors - 1 || tailWords == 0) {
            code.emit(VMOVUPS, result(row, v), sum(row, v));
          } else if (masks) {
            code.emit(VMOVUPS, result(row, v).masked(TAIL), sum(row, v));
          } else {
            code.emit(VMASKMOVPS, result(row, v), spare(0), sum(row, v));
          }
        });
  }

  private interface SumAction {
    void at(int row, int vector);
  }

  private void eachSum(SumAction action) {
    for (int i = 0; i < rows * vectors; i++) {
      action.at(i / vectors, i % vectors);
    }
  }

  private static Address word(int number) {
    return Address.at(FRAME, (long) Long.BYTES * number);
  }

  private Address result(int row, int vector) {
    return Address.at(TILE_OF_C, row * strip.rows().c() + (long) vector * vectorBytes);
  }

  private int spares() {
    return code.isa().vectorRegisters() - rows * vectors;
  }

  private Vec sum(int row, int vector) {
    return new Vec(row * vectors + vector, vectorBytes);
  }

  /** The registers that sums leave free, from the top. There are at least four. */
  private Vec spare(int number) {
    return new Vec(code.isa().vectorRegisters() - 1 - number, vectorBytes);
  }
}
