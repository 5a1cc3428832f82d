#!/bin/sh
# Rebuilds the fixtures with ImageMagick, the WebP tools, jpegtran and exiftool.
# Shown upright, each is 96x64: red, green over blue, black. In the alpha ones
# the green quarter is fully transparent and the black one half transparent.
set -eu
cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -r "$tmp"' EXIT

quarters() {
	convert -size 48x32 \( "xc:$1" "xc:$2" +append \) \( "xc:$3" "xc:$4" +append \) -append +repage -strip "PNG32:$5"
}
quarters red lime blue black "$tmp/solid.png"
quarters red '#00ff0000' blue '#00000080' alpha.png
solid() { convert "$tmp/solid.png" -alpha off -strip "$@"; }

solid -type TrueColor -sampling-factor 2x2 baseline.jpg
solid -type TrueColor -interlace JPEG progressive.jpg
solid -colorspace CMYK cmyk.jpg
solid -grayscale Rec601Luma grey.jpg
solid PNG24:rgb.png
solid -interlace PNG PNG24:interlaced.png
solid PNG48:rgb16.png
solid PNG8:palette.png
solid -grayscale Rec601Luma -define png:bit-depth=16 -define png:color-type=0 grey16.png
convert alpha.png -strip PNG64:alpha16.png
convert alpha.png -strip alpha-palette.png
cwebp -quiet -q 95 rgb.png -o lossy.webp
cwebp -quiet -lossless rgb.png -o lossless.webp
cwebp -quiet -q 95 -exact alpha.png -o alpha-lossy.webp
cwebp -quiet -lossless -exact alpha.png -o alpha-lossless.webp
img2webp rgb.png alpha.png -o animated.webp
img2webp -lossy -q 95 alpha.png rgb.png -o alpha-animated.webp

# Each of these has a test of its own.
mkdir -p other
webpmux -frame lossy.webp +100+96+64 -frame lossless.webp +100 -o other/offset-frame.webp
jpegtran -arithmetic baseline.jpg >other/arithmetic.jpg
jpegtran -progressive -restart 1 baseline.jpg >other/progressive-restarts.jpg

# turned N FILE OPERATION stores the picture so that orientation N shows it upright.
turned() {
	n=$1 file=$2
	shift 2
	solid "$@" +repage "$file"
	exiftool -q -overwrite_original -n "-EXIF:Orientation=$n" "$file"
}
turned 2 exif2.jpg -flop
turned 3 exif3.jpg -rotate 180
turned 4 exif4.jpg -flip
turned 5 exif5.jpg -transpose
turned 6 exif6.jpg -rotate 270
turned 7 exif7.jpg -transverse
turned 8 exif8.jpg -rotate 90
turned 6 exif6.png -rotate 270
turned 8 exif8.webp -rotate 90 -quality 95
turned 6 exif6-lossless.webp -rotate 270 -define webp:lossless=true
turned 9 exif-invalid.jpg
solid -rotate 270 +repage xmp6.jpg
exiftool -q -overwrite_original -n -XMP:Orientation=6 xmp6.jpg
