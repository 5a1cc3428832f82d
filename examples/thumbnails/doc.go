// Thumbnails makes a small grey JPEG of every picture in a folder, on a pool of
// worker threads.
//
// Usage:
//
//	thumbnails [-in DIR] [-out DIR] [-recursive] [-width 800] [-workers N] [-processes] [-max-pixels N]
//
// The flags are:
//
//	-in DIR
//		The folder of pictures. Without it, a few generated ones are used.
//	-out DIR
//		The folder for the thumbnails, made if it is missing. The default is
//		./thumbnails. It may be the folder of pictures.
//	-recursive
//		Do the subfolders too. The thumbnails of each go into a folder of the
//		same name below -out. Links to folders are not followed.
//	-width N
//		The greatest width of a thumbnail, 800 by default.
//	-workers N
//		The number of workers. The default is one for each processor.
//	-processes
//		Workers are processes rather than threads. One that crashes, or is
//		killed for want of memory, then costs only the picture that it had.
//	-max-pixels N
//		Pictures with more pixels are refused before they are decoded. The
//		default is 100000000. Each worker holds one decoded picture.
//
// It prints a line for each picture, in order of name, and then the total.
// Failures go to standard error, as does a progress bar if that is a terminal.
//
// # Pictures
//
// The pictures are the files that end in .jpg, .jpeg, .jpe, .jfif, .png or .webp,
// in any letter case, and links to such files. Files and folders whose names start
// with a dot are left out. The contents decide the format, not the extension. A
// Motion JPEG frame, as webcams save, is a JPEG. An animated WebP gives its first
// frame, and an animated PNG its still picture.
//
// Each is turned upright, scaled down in proportion but never up, laid over white
// if it has transparency, turned grey, and saved at quality 85 with none of its
// metadata. Colour profiles are not applied. A thumbnail that would be taller than
// 65,500 pixels, which viewers cannot open, is scaled down further.
//
// The orientation comes from the first of these that has one: EXIF, which in a PNG
// may be a "raw profile"; the chunks that ImageMagick adds to a PNG for it; and
// XMP's tiff:Orientation element.
//
// A picture with a side of more than a million pixels is refused. So are a few rare
// kinds that Go's decoders cannot read, each with a message that names it: JPEG that
// is lossless, 12-bit or arithmetic-coded, or progressive with both subsampled colour
// and restart markers; the PNG variant in iOS apps; and before Go 1.27, JPEG with
// unusual chroma sampling such as 3x1.
//
// # Names
//
// The thumbnail of photo.png is photo_thumb.jpg. Pictures that would share a
// name keep their extensions, as in photo.png_thumb.jpg, and if that is not
// enough a checksum of the original name is added. Names count as the same if
// they differ only in letter case or Unicode form, so the folder can be copied
// to any system. Control characters become underscores, and long names are cut.
//
// Each thumbnail carries a JPEG comment that marks it as one. A later run
// replaces such files, and does not take those in the output folder for pictures,
// nor with -recursive those in any folder. No other file is ever replaced: the
// thumbnail gets another name. New files and folders obey the umask.
//
// # Exit status
//
//	0    every picture has its thumbnail, or there were no pictures
//	1    a picture or subfolder failed, and the rest were done; or -in or -out
//	     could not be used
//	2    the command line is wrong
//	130  interrupted; every thumbnail that was written is whole
package main
