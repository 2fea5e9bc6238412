static int least(int a, int b) { return a < b ? a : b; }

int clamp(int x, int most) { return x < 0 ? 0 : least(x, most); }
