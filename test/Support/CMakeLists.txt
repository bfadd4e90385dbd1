kernelc_unittest(SupportTests SupportTests.cpp LINK KernelcSupport)
