# A STAND-IN for a network on MIOpen: it only sleeps, and every time and failure is made up.
#
# It reads MIOpen's real switches. `sh miopen_standin.sh SIZE SHARDS` warms up in 1400 ms with the
# naive solvers on, and in 20 ms with all direct solvers off. Large sizes have no other solver for
# the weights' gradient, and if cut into 4 shards none for the backward pass.
size=$1 shards=$2

direct=$((${MIOPEN_DEBUG_CONV_DIRECT:-1} != 0))
forward=$((direct && ${MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_FWD:-1}))
backward=$((direct && ${MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_BWD:-1}))
weights=$((direct && ${MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_WRW:-1}))

if [ $((size >= 256 && (!weights || (shards >= 4 && !backward)))) = 1 ]; then
  echo "MIOpen Error: No suitable algorithm was found to execute the required convolution" >&2
  exit 1
fi

found=${MIOPEN_USER_DB_PATH:?name an empty folder}/found
if [ ! -e "$found" ]; then
  ms=$((20 + 20 * direct + 960 * forward + 340 * backward + 60 * weights))
  sleep "$(printf %d.%03d $((ms / 1000)) $((ms % 1000)))"
  : >"$found"
fi
echo "first batch done"
sleep 0.01
echo "$((90 + 10 * direct)) samples/s"
echo "loss 0.$size"
