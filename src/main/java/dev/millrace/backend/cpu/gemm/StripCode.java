package dev.millrace.backend.cpu.gemm;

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
import static dev.millrace.backend.cpu.x86.Mnemonic.AND;
import static dev.millrace.backend.cpu.x86.Mnemonic.JE;
import static dev.millrace.backend.cpu.x86.Mnemonic.KMOVW;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHT0;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHT1;
import static dev.millrace.backend.cpu.x86.Mnemonic.PREFETCHW;
import static dev.millrace.backend.cpu.x86.Mnemonic.SHR;
import static dev.millrace.backend.cpu.x86.Mnemonic.TEST;
import static dev.millrace.backend.cpu.x86.Mnemonic.VADDPD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VADDPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VBROADCASTSD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VBROADCASTSS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VFMADD231PD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VFMADD231PS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMASKMOVPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;
import static dev.millrace.backend.cpu.x86.Mnemonic.VXORPS;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.CodeUnit;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Label;
import dev.millrace.backend.cpu.x86.Loops;
import dev.millrace.backend.cpu.x86.Mask;
import dev.millrace.backend.cpu.x86.NativeFunction;
import dev.millrace.backend.cpu.x86.Vec;
import java.util.Arrays;
import java.util.List;

/**
 * The micro-kernel: a function that computes strips of C, tile by tile. It takes the addresses of
 * A, B and C, and {@link #count}. All sizes and strides are constants in the code.
 */
final class StripCode {
  /** The counters of the depth's loops, outermost first. */
  static final List<Gpr> COUNTERS = List.of(R11, R12, R13, R14, R15);

  private static final int UNROLL = 4;
  private static final int MAX_STEPS_WITHOUT_LOOP = 9;
  private static final int PREFETCHED_STEPS = 8;
  private static final int CACHE_LINE = 64;
  private static final Mask TAIL = new Mask(1);

  /**
   * What a function computes.
   *
   * @param rows the rows of one strip
   * @param panelBytes the distance in B from one tile's columns to the next's
   */
  record Shape(
      int elementBytes,
      Axis rows,
      long columns,
      int tileColumns,
      long panelBytes,
      List<Axis> depth) {}

  private final Assembler code;
  private final Shape shape;
  private final int vectorBytes;
  private final int rows;
  private final boolean wide;

  private StripCode(Assembler code, Shape shape) {
    this.code = code;
    this.shape = shape;
    this.vectorBytes = code.isa().vectorBytes();
    this.rows = Math.toIntExact(shape.rows().size());
    this.wide = shape.elementBytes() == Double.BYTES;
  }

  static NativeFunction function(CodeUnit unit, Shape shape) {
    return unit.function(shape, code -> new StripCode(code, shape).emit());
  }

  /** The function's last argument: the number of strips, and whether to add to C or replace it. */
  static long count(long strips, boolean accumulate) {
    return strips << 1 | (accumulate ? 1 : 0);
  }

  private void emit() {
    code.enter(Long.BYTES);
    code.emit(MOV, RAX, RCX);
    code.emit(AND, RAX, 1);
    code.emit(MOV, Address.at(RSP, 0), RAX);
    code.emit(SHR, RCX, 1);
    Loops.countDown(
        code,
        RCX,
        () -> {
          code.emit(MOV, R8, RSI);
          code.emit(MOV, R9, RDX);
          Loops.repeat(
              code,
              R10,
              shape.columns() / shape.tileColumns(),
              () -> {
                tile(shape.tileColumns());
                Loops.advance(code, R8, shape.panelBytes());
                Loops.advance(code, R9, (long) shape.tileColumns() * shape.elementBytes());
              });
          if (shape.columns() % shape.tileColumns() > 0) {
            tile((int) (shape.columns() % shape.tileColumns()));
          }
          Loops.advance(code, RDI, rows * shape.rows().a());
          Loops.advance(code, RDX, rows * shape.rows().c());
        });
    code.leave();
  }

  /** One tile, with A at RDI, B at R8 and C at R9. RAX and RBX run down the depth. */
  private void tile(int columns) {
    int vectors = Math.ceilDiv(columns * shape.elementBytes(), vectorBytes);
    code.emit(MOV, RAX, RDI);
    code.emit(MOV, RBX, R8);
    for (int row = 0; row < rows; row++) {
      for (int v = 0; v < vectors; v++) {
        Vec sum = sum(row, v, vectors).as(16);
        code.emit(VXORPS, sum, sum, sum);
        if (v * vectorBytes % CACHE_LINE == 0) {
          code.emit(PREFETCHW, result(row, v));
        }
      }
    }
    descend(0, vectors);

    Label store = code.newLabel();
    code.emit(MOV, RAX, Address.at(RSP, 0));
    code.emit(TEST, RAX, RAX);
    code.emit(JE, store);
    for (int row = 0; row < rows; row++) {
      for (int v = 0; v < vectors; v++) {
        code.emit(
            wide ? VADDPD : VADDPS, sum(row, v, vectors), sum(row, v, vectors), result(row, v));
      }
    }
    code.bind(store);
    store(vectors, columns * shape.elementBytes() % vectorBytes / Integer.BYTES);
  }

  /** Runs one depth axis and those inside it, and leaves RAX and RBX just past its last step. */
  private void descend(int level, int vectors) {
    Axis axis = shape.depth().get(level);
    if (level < shape.depth().size() - 1) {
      Axis inner = shape.depth().get(level + 1);
      Loops.repeat(
          code,
          COUNTERS.get(level),
          axis.size(),
          () -> {
            descend(level + 1, vectors);
            Loops.advance(code, RAX, axis.a() - inner.a() * inner.size());
            Loops.advance(code, RBX, axis.b() - inner.b() * inner.size());
          });
      return;
    }
    int unroll = axis.size() <= MAX_STEPS_WITHOUT_LOOP ? (int) axis.size() : UNROLL;
    Loops.repeat(
        code, COUNTERS.get(level), axis.size() / unroll, () -> steps(axis, unroll, vectors));
    steps(axis, (int) (axis.size() % unroll), vectors);
  }

  private void steps(Axis axis, int count, int vectors) {
    for (int step = 0; step < count; step++) {
      Address b = Address.at(RBX, step * axis.b());
      for (int v = 0; v < vectors && rows > 1; v++) {
        code.emit(VMOVUPS, spare(2 + v), b.plus((long) v * vectorBytes));
      }
      for (int row = 0; row < rows; row++) {
        multiply(row, vectors, Address.at(RAX, step * axis.a() + row * shape.rows().a()), b);
        if (axis.size() > MAX_STEPS_WITHOUT_LOOP && row * CACHE_LINE < vectors * vectorBytes) {
          code.emit(PREFETCHT0, b.plus(PREFETCHED_STEPS * axis.b() + (long) row * CACHE_LINE));
        }
      }
    }
    if (count == UNROLL
        && axis.a() == shape.elementBytes()
        && shape.columns() <= shape.tileColumns()) {
      // A is used only once, so its way from memory is the limit.
      for (int row = 0; row < rows; row++) {
        code.emit(PREFETCHT1, Address.at(RAX, (rows + row) * shape.rows().a()));
      }
    }
    Loops.advance(code, RAX, count * axis.a());
    Loops.advance(code, RBX, count * axis.b());
  }

  private void multiply(int row, int vectors, Address a, Address b) {
    if (vectors == 1 && rows > 1 && code.isa() == Isa.AVX512) {
      code.emit(wide ? VFMADD231PD : VFMADD231PS, sum(row, 0, 1), spare(2), a.broadcasting());
      return;
    }
    Vec factor = spare(row % 2);
    code.emit(wide ? VBROADCASTSD : VBROADCASTSS, factor, a);
    for (int v = 0; v < vectors; v++) {
      code.emit(
          wide ? VFMADD231PD : VFMADD231PS,
          sum(row, v, vectors),
          factor,
          rows > 1 ? spare(2 + v) : b.plus((long) v * vectorBytes));
    }
  }

  /** Stores the tile. If {@code tailWords} is not 0, each row's last vector has only so many. */
  private void store(int vectors, int tailWords) {
    boolean masks = code.isa() == Isa.AVX512;
    if (tailWords > 0 && masks) {
      code.emit(MOV, RAX, (1 << tailWords) - 1);
      code.emit(KMOVW, TAIL, RAX);
    } else if (tailWords > 0) {
      int[] words = new int[vectorBytes / Integer.BYTES];
      Arrays.fill(words, 0, tailWords, -1);
      code.emit(VMOVUPS, spare(0), code.constantWords(words));
    }
    for (int row = 0; row < rows; row++) {
      for (int v = 0; v < vectors; v++) {
        if (v < vectors - 1 || tailWords == 0) {
          code.emit(VMOVUPS, result(row, v), sum(row, v, vectors));
        } else if (masks) {
          code.emit(VMOVUPS, result(row, v).masked(TAIL), sum(row, v, vectors));
        } else {
          code.emit(VMASKMOVPS, result(row, v), spare(0), sum(row, v, vectors));
        }
      }
    }
  }

  private Address result(int row, int vector) {
    return Address.at(R9, row * shape.rows().c() + (long) vector * vectorBytes);
  }

  private Vec sum(int row, int vector, int vectors) {
    return new Vec(row * vectors + vector, vectorBytes);
  }

  /** The registers that sums leave free, from the top: two for A, then those for B. */
  private Vec spare(int number) {
    return new Vec(code.isa().vectorRegisters() - 1 - number, vectorBytes);
  }
}
