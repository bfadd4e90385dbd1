break debugger-arrays.cpp:14 if $thread_idx(2) && $block_idx(1)
run
print thread
print $block_idx()
print $block_dim()
print row
print in
print row[3]
print in.at(2, 2)
print out.size()
print in.extent(1)
print out[0]
