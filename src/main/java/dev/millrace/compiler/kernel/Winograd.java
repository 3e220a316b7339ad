package dev.millrace.compiler.kernel;

/**
 * Winograd's minimal filtering for 3 by 3 windows. With input tile d and kernel g, a tile of the
 * result is {@code O ((K g K') * (I d I')) O'}, where {@code *} multiplies point by point.
 */
@SuppressWarnings("ImmutableEnumChecker") // The matrices never leave this class.
public enum Winograd {
  /** 16 multiplications for 36, from the points 0, 1, -1 and infinity. */
  TILES_OF_2(
      new double[][] {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
      new double[][] {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
      new double[][] {{1, 1, 1, 0}, {0, 1, -1, 1}}),

  /** 36 multiplications for 144. The further points 1/2 and -2 round better than 2 and -2. */
  TILES_OF_4(
      new double[][] {
        {1, -1.5, -2, 1.5, 1, 0},
        {0, -1, 0.5, 2.5, 1, 0},
        {0, 1, -2.5, 0.5, 1, 0},
        {0, -2, -1, 2, 1, 0},
        {0, 0.5, -1, -0.5, 1, 0},
        {0, 1, -1.5, -2, 1.5, 1}
      },
      new double[][] {
        {1, 0, 0},
        {1.0 / 3, 1.0 / 3, 1.0 / 3},
        {-1.0 / 3, 1.0 / 3, -1.0 / 3},
        {-16.0 / 15, -8.0 / 15, -4.0 / 15},
        {1.0 / 15, -2.0 / 15, 4.0 / 15},
        {0, 0, 1}
      },
      new double[][] {
        {1, 1, 1, 1, 1, 0},
        {0, 1, -1, 0.5, -2, 0},
        {0, 1, 1, 0.25, 4, 0},
        {0, 1, -1, 0.125, -8, 1}
      });

  public static final int WINDOW = 3;

  private final double[][] input;
  private final double[][] kernel;
  private final double[][] output;

  Winograd(double[][] input, double[][] kernel, double[][] output) {
    this.input = input;
    this.kernel = kernel;
    this.output = output;
  }

  /** The side of a tile of the result. */
  public int outputSide() {
    return output.length;
  }

  /** The side of a tile of the input, and of a transformed one. */
  public int side() {
    return input.length;
  }

  public int points() {
    return side() * side();
  }

  public double input(int row, int column) {
    return input[row][column];
  }

  public double kernel(int row, int column) {
    return kernel[row][column];
  }

  public double output(int row, int column) {
    return output[row][column];
  }
}
