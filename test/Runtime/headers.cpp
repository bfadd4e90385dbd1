// The host API is light, and needs neither the plugin, nor Clang, nor exceptions, nor linker flags.
// RUN: %clang -fno-exceptions -Wall -Wextra -Werror %s %build/lib/libKernelcRuntime.a -o %t
// RUN: %t
// RUN: %if g++ %{ g++ -std=c++20 -fno-exceptions -Wall -Werror -I%root/include %s %runtime -o %t && %t %}
// RUN: %clang -M %s | not grep -E '/(functional|memory|future|thread|sstream|format|ranges|string|cmath)( |$)'
#include <kc/kc.h>

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  const auto transpose = [](kc::Tensor<int, 2> matrix) { return matrix.permute(1, 0); };
  const std::vector<int> got =
      kc::upload(std::vector{1, 2, 3, 4}, 2, 2).then(transpose).to_host().sync_on(stream);
  return got == std::vector{1, 3, 2, 4} ? 0 : 1;
}
